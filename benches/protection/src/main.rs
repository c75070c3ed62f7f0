//! Prints the regret of each contender, in the named incidents and in generated ones.

use breaker_protection::guard::{BEST_FIXED, FIXED, NO_BREAKER, SELF_TUNED};
use breaker_protection::table::Table;
use breaker_protection::{chart, generator, named, player};
use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;

const USAGE: &str =
    "Options: --first-seed N (default 1000000), --generated N (default 96), --chart FILE";

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = pico_args::Arguments::from_env();
    // The tuner's constants were chosen on seeds below a million.
    let first_seed: u64 = arguments.opt_value_from_str("--first-seed")?.unwrap_or(1_000_000);
    let generated: usize = arguments.opt_value_from_str("--generated")?.unwrap_or(96);
    let chart_file: Option<PathBuf> = arguments.opt_value_from_str("--chart")?;
    if let Some(unknown) = arguments.finish().first() {
        return Err(format!("{} is not an option. {USAGE}", unknown.display()).into());
    }
    if let Some(file) = chart_file {
        return Ok(std::fs::write(file, overload_chart(first_seed))?);
    }

    println!(
        "Only the self-tuned and `max_failures` columns run real code. The rivals are models.\n"
    );
    let with_seed = |seed| named::all().into_iter().map(move |incident| (incident, seed));
    println!("{}", Table::measure((first_seed..).take(2).flat_map(with_seed).collect()));
    if generated > 0 {
        println!("{generated} generated incidents, from seed {first_seed}:\n");
        let runs = (first_seed..).take(generated).map(|seed| (generator::incident(seed), seed));
        println!("{}", Table::measure(runs.collect()));
    }
    Ok(())
}

fn overload_chart(seed: u64) -> String {
    let incident = Arc::new(named::overload());
    let requests = incident.requests(seed);
    let panels = [NO_BREAKER, FIXED, BEST_FIXED, SELF_TUNED]
        .map(|contender| (contender.name, player::play(&incident, &requests, contender)));
    chart::svg("From 40 s to 143 s, the dependency can serve only half of the traffic", &panels)
}
