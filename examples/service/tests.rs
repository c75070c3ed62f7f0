//! Drives the service over HTTP. Each test has one thread, and so its own sandbox and recorder.

use crate::support::HTTP;
use crate::{OVERRIDES, Service, overrides};
use anyhow::Result;
use breaker_runtime::testing::{self, Sandbox};
use breaker_runtime::{Breaker, registry};
use metrics_exporter_prometheus::PrometheusBuilder;
use reqwest::Response;
use serde_json::{Value, json};
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

fn apply_overrides(variables: &[(&str, &str)]) -> Result<()> {
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    overrides::apply(OVERRIDES.as_ref(), overrides::environment().source(Some(variables)))
}

async fn with_service(test: impl AsyncFnOnce(Service, &Sandbox) -> Result<()>) -> Result<()> {
    let sandbox = testing::sandbox();
    let recorder = PrometheusBuilder::new().build_recorder();
    let _recording = metrics::set_default_local_recorder(&recorder);
    // A loaded machine must not add timeouts of its own.
    apply_overrides(&[("BREAKER__STOCK__TIMEOUT", "1m"), ("BREAKER__STARS__TIMEOUT", "1m")])?;
    test(Service::start(recorder.handle()).await?, &sandbox).await
}

impl Service {
    async fn get(&self, path: &str) -> Result<Response> {
        Ok(HTTP.get(format!("http://{}{path}", self.public)).send().await?)
    }

    async fn product(&self) -> Result<Value> {
        Ok(self.get("/products/7").await?.error_for_status()?.json().await?)
    }

    async fn states(&self) -> Result<Value> {
        let health: Vec<Value> = self.get("/health").await?.json().await?;
        Ok(health.iter().map(|breaker| json!([breaker["name"], breaker["state"]])).collect())
    }

    async fn assert_metrics(&self, lines: &[&str]) -> Result<String> {
        let metrics = self.get("/metrics").await?.text().await?;
        for line in lines {
            assert!(metrics.lines().any(|found| found == *line), "no {line} in\n{metrics}");
        }
        Ok(metrics)
    }

    async fn set_mode(&self, name: &str, mode: &str) -> Result<Response> {
        Ok(HTTP.put(format!("http://{}/breakers/{name}/mode/{mode}", self.admin)).send().await?)
    }
}

#[tokio::test]
async fn an_outage_opens_the_circuit_and_a_recovery_closes_it() -> Result<()> {
    with_service(async |service, sandbox| {
        assert_eq!(service.product().await?, json!({ "stock": 12, "stars": 4 }));

        service.inventory.set_up(false);
        for _ in 0..3 {
            assert_eq!(service.get("/products/7").await?.status(), 502);
        }
        let refused = service.get("/products/7").await?;
        assert_eq!(refused.status(), 503);
        assert_eq!(refused.headers()["retry-after"], "5");
        assert_eq!(service.states().await?, json!([["inventory", "open"], ["reviews", "closed"]]));
        let while_open = [
            r#"circuit_breaker_state{breaker="inventory",state="open"} 1"#,
            r#"circuit_breaker_calls_total{breaker="inventory",outcome="failure"} 3"#,
            r#"circuit_breaker_calls_total{breaker="inventory",outcome="rejected"} 1"#,
        ];
        service.assert_metrics(&while_open).await?;

        service.inventory.set_up(true);
        sandbox.advance(Duration::from_secs(5));
        assert_eq!(service.states().await?[0], json!(["inventory", "half_open"]));
        assert_eq!(service.product().await?["stock"], 12);
        assert_eq!(service.states().await?[0], json!(["inventory", "closed"]));
        let recovered = [
            r#"circuit_breaker_state{breaker="inventory",state="open"} 0"#,
            r#"circuit_breaker_opened_total{breaker="inventory"} 1"#,
        ];
        service.assert_metrics(&recovered).await.map(drop)
    })
    .await
}

#[tokio::test]
async fn the_page_does_without_reviews() -> Result<()> {
    with_service(async |service, _| {
        service.reviews.set_up(false);
        for _ in 0..6 {
            assert_eq!(service.product().await?, json!({ "stock": 12, "stars": null }));
        }
        let totals = registry::get("reviews")?.snapshot();
        assert_eq!((totals.failures, totals.rejections, totals.fallbacks), (4, 2, 6));
        Ok(())
    })
    .await
}

#[tokio::test]
async fn an_operator_holds_a_breaker_open_and_lets_it_go() -> Result<()> {
    with_service(async |service, sandbox| {
        service.set_mode("reviews", "forced_open").await?.error_for_status()?;
        sandbox.advance(Duration::from_secs(3600));
        assert_eq!(service.product().await?["stars"], Value::Null);
        service.set_mode("reviews", "enforce").await?.error_for_status()?;
        assert_eq!(service.product().await?["stars"], 4);

        let misspelled = service.set_mode("reveiws", "forced_open").await?;
        assert_eq!(misspelled.status(), 404);
        assert!(misspelled.text().await?.contains("did you mean `reviews`?"));
        assert_eq!(service.set_mode("reviews", "ajar").await?.status(), 400);
        assert_eq!(service.get("/breakers/reviews/mode/enforce").await?.status(), 404);
        Ok(())
    })
    .await
}

#[test]
fn the_environment_wins_over_the_file_and_a_bad_value_changes_nothing() -> Result<()> {
    let _sandbox = testing::sandbox();
    apply_overrides(&[("BREAKER__INVENTORY__MAX_FAILURES", "10")])?;
    let error = apply_overrides(&[("BREAKER__INVENTORY__RESET", "5")]).unwrap_err().to_string();
    assert!(error.contains("breaker `inventory`: `reset`: \"5\" has no unit"), "{error}");

    let settings = registry::get("inventory")?.snapshot().settings;
    assert_eq!((settings.max_failures, settings.reset), (Some(10), Duration::from_secs(5)));
    Ok(())
}

fn assert_promtool_accepts(text: &str) -> Result<()> {
    let mut promtool =
        Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn()?;
    promtool.stdin.take().unwrap().write_all(text.as_bytes())?;
    assert!(promtool.wait()?.success(), "promtool refuses\n{text}");
    Ok(())
}

#[tokio::test]
#[ignore = "needs promtool"]
async fn promtool_accepts_the_metrics_whatever_a_breaker_is_named() -> Result<()> {
    with_service(async |service, _| {
        let awkward = Breaker::builder("say \"hi\" to C:\\temp\nforged 1").build()?;
        awkward.trip();
        service.product().await?;
        let line = r#"circuit_breaker_opened_total{breaker="say \"hi\" to C:\\temp\nforged 1"} 1"#;
        assert_promtool_accepts(&service.assert_metrics(&[line]).await?)
    })
    .await
}

#[test]
#[ignore = "needs promtool"]
fn the_alert_fires_on_a_circuit_that_keeps_shedding() -> Result<()> {
    let rules = std::path::Path::new(OVERRIDES).with_file_name("alerts.test.yml");
    assert!(Command::new("promtool").args(["test", "rules"]).arg(rules).status()?.success());
    Ok(())
}
