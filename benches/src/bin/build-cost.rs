//! Prints what the attribute adds to a build, from scratch crates in a temporary directory.

use std::fs;
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use tempfile::TempDir;

const RUNTIME: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../breaker-runtime");
/// Holds the scratch crates to the versions that the benchmarks use.
const LOCK_FILE: &str = include_str!("../../Cargo.lock");
const FUNCTIONS: u32 = 200;
const ROUNDS: usize = 5;
const ATTRIBUTES: [&str; 3] = [
    r#"#[circuit_breaker(max_failures = 3, reset = "5s", timeout = "1s", fallback = default_temp)]"#,
    "#[circuit_breaker]",
    "#[tracing::instrument]",
];

fn main() -> io::Result<()> {
    println!("| Clean debug build of breaker-runtime | Time |\n| --- | ---: |");
    for (label, default_features) in [("Default features", true), ("No features", false)] {
        let took = Scratch::new(default_features, "")?.cargo("build")?;
        println!("| {label} | {:.1} s |", took.as_secs_f64());
    }

    let scratch = Scratch::new(true, r#"tracing = "0.1""#)?;
    scratch.cargo("check")?;
    let millis @ [.., instrument] = scratch.millis_per_function()?;
    println!(
        "\n| `cargo check`, added for each of {FUNCTIONS} async functions | Time | Against `instrument` |"
    );
    println!("| --- | ---: | ---: |");
    for (attribute, millis) in ATTRIBUTES.iter().zip(millis) {
        println!("| `{attribute}` | {millis:.1} ms | {:.1}x |", millis / instrument);
    }
    Ok(())
}

/// A library that depends on the runtime, with its dependencies downloaded and nothing built.
struct Scratch(TempDir);

impl Scratch {
    fn new(default_features: bool, other_dependency: &str) -> io::Result<Self> {
        let scratch = Self(TempDir::new()?);
        let manifest = format!(
            r#"[workspace]
            [package]
            name = "scratch"
            edition = "2024"
            [lib]
            path = "lib.rs"
            [dependencies]
            breaker-runtime = {{ path = {RUNTIME:?}, default-features = {default_features} }}
            {other_dependency}"#
        );
        fs::write(scratch.path().join("Cargo.toml"), manifest)?;
        fs::write(scratch.path().join("Cargo.lock"), LOCK_FILE)?;
        fs::write(scratch.path().join("lib.rs"), "")?;
        scratch.cargo("fetch")?;
        Ok(scratch)
    }

    /// For each attribute, its best check above the best check of the same functions without one.
    fn millis_per_function(&self) -> io::Result<[f64; ATTRIBUTES.len()]> {
        let mut plain = Duration::MAX;
        let mut annotated = ATTRIBUTES.map(|_| Duration::MAX);
        for _ in 0..ROUNDS {
            plain = plain.min(self.check("")?);
            for (best, attribute) in annotated.iter_mut().zip(ATTRIBUTES) {
                *best = self.check(attribute)?.min(*best);
            }
        }
        let added = |best: Duration| best.as_secs_f64() - plain.as_secs_f64();
        Ok(annotated.map(|best| added(best) * 1e3 / f64::from(FUNCTIONS)))
    }

    fn check(&self, attribute: &str) -> io::Result<Duration> {
        let mut source = String::from(
            "pub use breaker_runtime::circuit_breaker;\npub fn default_temp() -> f64 { 0.0 }\n",
        );
        source.extend((0..FUNCTIONS).map(|index| {
            format!(
                "{attribute}
                pub async fn temperature_{index}(city: &str) -> std::io::Result<f64> {{
                    city.parse().map_err(std::io::Error::other)
                }}\n"
            )
        }));
        fs::write(self.path().join("lib.rs"), source)?;
        self.cargo("check")
    }

    fn cargo(&self, subcommand: &str) -> io::Result<Duration> {
        let started = Instant::now();
        let output = Command::new("cargo")
            .args([subcommand, "--quiet"])
            .current_dir(self.path())
            .env("CARGO_TARGET_DIR", self.path().join("target"))
            .env("CARGO_INCREMENTAL", "0")
            .env("RUSTC_WRAPPER", "") // A compiler cache would make a clean build look free.
            .output()?;
        if !output.status.success() {
            eprint!("{}", String::from_utf8_lossy(&output.stderr));
            return Err(io::Error::other(format!("`cargo {subcommand}` failed")));
        }
        Ok(started.elapsed())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }
}
