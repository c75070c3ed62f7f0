//! Times breaker-runtime beside other circuit breakers, and prints Markdown tables.

mod chart;
mod contender;
mod crowd;
mod fleet;
mod keys;
mod ours;
mod paths;
mod policies;
mod report;
mod rivals;
mod row;
mod work;

use row::{Measured, ROUNDS, Row};
use std::error::Error;
use std::{env, fs, thread};

const USAGE: &str = "usage: breaker-benches [PART OF A ROW NAME] [--chart FILE]";

fn main() -> Result<(), Box<dyn Error>> {
    let (mut filter, mut chart_file) = (String::new(), None);
    let mut arguments = env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--chart" => chart_file = Some(arguments.next().ok_or(USAGE)?),
            part if filter.is_empty() && !part.starts_with('-') => filter = part.to_lowercase(),
            _ => return Err(USAGE.into()),
        }
    }
    if cfg!(debug_assertions) {
        return Err("a debug build's times mean nothing; pass --release".into());
    }
    let wanted = |row: &Row| row.label().to_lowercase().contains(&filter);
    let measure = |rows: Vec<Row>| -> Vec<Measured> {
        rows.iter().filter(|row| wanted(row)).map(Row::measure).collect()
    };

    println!(
        "Time for one call, as the median of {ROUNDS} interleaved rounds, on {} {} with {} cores.",
        env::consts::ARCH,
        env::consts::OS,
        thread::available_parallelism()?,
    );
    let paths = measure(paths::rows());
    report::paths(&paths);
    report::rivals(&paths);

    let mut policies = measure(policies::rows());
    policies.extend(measure(vec![keys::flood()]));
    let fleet = fleet::row();
    if wanted(&fleet) {
        policies.extend(fleet::measure_joined(&fleet)?);
    }
    policies.extend(measure(vec![crowd::row()]));
    report::policies(&policies);

    if paths.is_empty() && policies.is_empty() {
        return Err(format!("no row that can run has `{filter}` in its name").into());
    }
    if let Some(file) = chart_file {
        fs::write(&file, chart::svg(&paths)).map_err(|error| format!("{file}: {error}"))?;
    }
    Ok(())
}
