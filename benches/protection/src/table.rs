//! The regret of every contender in a set of incidents, as a Markdown table.

use crate::guard::CONTENDERS;
use crate::incident::Incident;
use crate::player::regret;
use rayon::prelude::*;
use std::fmt;
use std::sync::Arc;

type Regrets = [f64; CONTENDERS.len()];

/// Each row is the mean of the runs that have its name.
pub struct Table(Vec<(String, Vec<Regrets>)>);

impl Table {
    /// Plays each incident with the requests that its seed gives.
    pub fn measure(runs: Vec<(Incident, u64)>) -> Self {
        let play = |(incident, seed): (Incident, u64)| {
            let (requests, incident) = (incident.requests(seed), Arc::new(incident));
            (
                incident.name.clone(),
                CONTENDERS.map(|contender| regret(&incident, &requests, contender)),
            )
        };
        let mut rows: Vec<(String, Vec<Regrets>)> = Vec::new();
        for (name, regrets) in runs.into_par_iter().map(play).collect::<Vec<_>>() {
            match rows.iter_mut().find(|row| row.0 == name) {
                Some(row) => row.1.push(regrets),
                None => rows.push((name, vec![regrets])),
            }
        }
        Self(rows)
    }
}

fn sum(rows: &[Regrets]) -> Regrets {
    std::array::from_fn(|column| rows.iter().map(|row| row[column]).sum())
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |name: &str, cells: [String; CONTENDERS.len()]| {
            write!(out, "| {name:31} |")?;
            for (cell, contender) in cells.iter().zip(CONTENDERS) {
                write!(out, " {cell:>width$} |", width = contender.name.len().max(6))?;
            }
            writeln!(out)
        };
        let figures = |regrets: Regrets| regrets.map(|regret| format!("{regret:.1}"));
        line(
            "Regret, in seconds of traffic",
            CONTENDERS.map(|contender| contender.name.to_owned()),
        )?;
        line("---", CONTENDERS.map(|_| "---:".to_owned()))?;
        let mut means = Vec::new();
        for (name, runs) in &self.0 {
            let mean = sum(runs).map(|total| total / runs.len() as f64);
            line(name, figures(mean))?;
            means.push(mean);
        }
        let totals = sum(&means);
        line("Sum", figures(totals))?;
        line("Times the self-tuned sum", figures(totals.map(|total| total / totals[0])))
    }
}
