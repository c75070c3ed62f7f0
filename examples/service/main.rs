//! A shop's product page, in front of two flaky dependencies, with everything needed to operate it.
//!
//! `cargo run --example service --features service [OVERRIDES.toml]` prints its addresses and runs until Ctrl-C.

mod dependency;
mod operations;
mod overrides;
mod shop;
#[path = "../support/mod.rs"]
mod support;
#[cfg(test)]
mod tests;

use dependency::Dependency;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use std::net::SocketAddr;
use std::path::PathBuf;

const OVERRIDES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/service/breakers.toml");

struct Service {
    public: SocketAddr,
    /// This has its own listener, so that it can stay on loopback when the public one does not.
    admin: SocketAddr,
    inventory: Dependency,
    reviews: Dependency,
}

impl Service {
    async fn start(prometheus: PrometheusHandle) -> anyhow::Result<Self> {
        let inventory = Dependency::start("inventory", 12).await?;
        let reviews = Dependency::start("reviews", 4).await?;
        let public = shop::routes(inventory.address, reviews.address)
            .merge(operations::status_routes(prometheus));
        Ok(Self {
            public: support::serve(public).await?,
            admin: support::serve(operations::admin_routes()).await?,
            inventory,
            reviews,
        })
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt::init();
    let file = std::env::args_os().nth(1).map_or(OVERRIDES.into(), PathBuf::from);
    overrides::apply(&file, overrides::environment())?;
    let Service { public, admin, inventory, reviews } =
        Service::start(PrometheusBuilder::new().install_recorder()?).await?;

    println!("The dependencies go down and come back at random. Try:\n");
    for path in ["products/7", "health", "metrics"] {
        println!("  curl http://{public}/{path}");
    }
    for mode in ["forced_open", "enforce"] {
        println!("  curl -X PUT http://{admin}/breakers/reviews/mode/{mode}");
    }
    println!();
    tokio::spawn(inventory.fail_at_random());
    tokio::spawn(reviews.fail_at_random());
    Ok(tokio::signal::ctrl_c().await?)
}
