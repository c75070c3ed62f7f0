//! Checks the simulator against reality. It plays two incidents in real time over loopback HTTP,
//! through this library and through the real failsafe, recloser and seatbelt at their defaults.

use axum::extract::State;
use axum::http::StatusCode;
use breaker_protection::dependency::{Conditions, Dependency};
use breaker_protection::guard::{Contender, FIXED, NO_BREAKER, SEATBELT, SELF_TUNED, within};
use breaker_protection::incident::{Incident, Request, Tally};
use breaker_protection::player;
use failsafe::futures::CircuitBreaker;
use seatbelt::{RecoveryInfo, ResilienceContext};
use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{Instant, sleep, sleep_until};

const TIMEOUT: Duration = Duration::from_secs(1);

fn main() -> io::Result<()> {
    let healthy = Conditions { traffic: 200.0, ..Conditions::HEALTHY };
    let incidents = [
        ("Capacity is half the traffic", Conditions { capacity: 100.0, ..healthy }),
        ("25% errors", Conditions { errors: 0.25, ..healthy }),
    ];
    for (name, bad) in incidents {
        let incident =
            Arc::new(Incident { seconds: 60.0, ..Incident::during(name, 5.0..45.0, healthy, bad) });
        let requests = incident.requests(1000);
        println!("\n| {name} | Served | Failed | Regret over HTTP | Simulated regret |");
        println!("| --- | ---: | ---: | ---: | ---: |");
        for (name, tally, model) in play_all(&incident, &requests)? {
            let regret = incident.regret(&requests, tally.cost());
            let simulated = model.map(|model| player::regret(&incident, &requests, model));
            let simulated =
                simulated.map_or("no model".to_owned(), |regret| format!("{regret:.1}"));
            println!(
                "| {name} | {} | {} | {regret:.1} | {simulated} |",
                tally.served, tally.failed
            );
        }
    }
    Ok(())
}

type Row = (&'static str, Tally, Option<Contender>);

/// All contenders run at the same time, each against a server of its own.
fn play_all(incident: &Arc<Incident>, requests: &[Request]) -> io::Result<[Row; 6]> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, async {
        let own = |contender: Contender| {
            let guard = (contender.guard)(incident.timeout);
            play(incident, requests, async move |get: Get| {
                guard.call(TIMEOUT, true, get.send()).await
            })
        };
        let failsafe = failsafe::Config::new().build();
        let recloser = recloser::AsyncRecloser::from(recloser::Recloser::default());
        let context = ResilienceContext::new(tick::Clock::new_tokio());
        let seatbelt = seatbelt::breaker::Breaker::layer("loopback", &context)
            .recovery_with(
                |is_ok: &bool, _| {
                    if *is_ok { RecoveryInfo::never() } else { RecoveryInfo::retry() }
                },
            )
            .rejected_input(|_, _| false);
        let send = layered::Execute::new(|get: Get| async { get.send_in_time().await.is_ok() });
        let seatbelt = layered::Layer::layer(&seatbelt, send);
        let (tuned, none, fixed, failsafe, recloser, seatbelt) = tokio::try_join!(
            own(SELF_TUNED),
            own(NO_BREAKER),
            own(FIXED),
            play(incident, requests, async move |get: Get| failsafe
                .call(get.send_in_time())
                .await
                .is_ok()),
            play(incident, requests, async move |get: Get| recloser
                .call(get.send_in_time())
                .await
                .is_ok()),
            play(incident, requests, async move |get| layered::Service::execute(&seatbelt, get)
                .await),
        )?;
        Ok([
            (SELF_TUNED.name, tuned, Some(SELF_TUNED)),
            (NO_BREAKER.name, none, Some(NO_BREAKER)),
            (FIXED.name, fixed, Some(FIXED)),
            ("failsafe", failsafe, None),
            ("recloser", recloser, None),
            (SEATBELT.name, seatbelt, Some(SEATBELT)),
        ])
    })
}

async fn play(
    incident: &Arc<Incident>,
    requests: &[Request],
    guarded: impl AsyncFn(Get) -> bool + 'static,
) -> io::Result<Tally> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let server = Arc::new(Server {
        incident: Arc::clone(incident),
        requests: requests.to_vec(),
        origin: Instant::now(),
        dependency: Mutex::default(),
    });
    let routes = axum::Router::new().route("/{index}", axum::routing::get(answer));
    tokio::spawn(axum::serve(listener, routes.with_state(Arc::clone(&server))).into_future());

    let client = reqwest::Client::builder().no_proxy().build().map_err(io::Error::other)?;
    let (guarded, served, mut calls) = (Rc::new(guarded), Rc::new(Cell::new(0)), JoinSet::new());
    for (index, request) in requests.iter().enumerate() {
        sleep_until(server.origin + Duration::from_secs_f64(request.time)).await;
        let get = Get(client.get(format!("http://{address}/{index}")));
        let (guarded, served) = (Rc::clone(&guarded), Rc::clone(&served));
        calls.spawn_local(async move {
            if guarded(get).await {
                served.set(served.get() + 1);
            }
        });
    }
    calls.join_all().await;
    let (served, received) = (served.get(), server.dependency.lock().expect("no panic").1);
    Ok(Tally { requests: requests.len() as u32, served, failed: received - served, starved: 0 })
}

struct Get(reqwest::RequestBuilder);

impl Get {
    async fn send(self) -> io::Result<()> {
        let response = self.0.send().await.and_then(reqwest::Response::error_for_status);
        response.map(drop).map_err(io::Error::other)
    }

    async fn send_in_time(self) -> io::Result<()> {
        within(TIMEOUT, self.send()).await
    }
}

struct Server {
    incident: Arc<Incident>,
    requests: Vec<Request>,
    origin: Instant,
    /// With the number of calls that it has received.
    dependency: Mutex<(Dependency, u32)>,
}

async fn answer(
    State(server): State<Arc<Server>>,
    axum::extract::Path(index): axum::extract::Path<usize>,
) -> StatusCode {
    let reply = {
        let (dependency, received) = &mut *server.dependency.lock().expect("no panic");
        let now = server.origin.elapsed().as_secs_f64();
        *received += 1;
        dependency.call(now, &(server.incident.conditions)(now), server.requests[index].luck[0])
    };
    sleep(Duration::from_secs_f64(reply.after)).await;
    if reply.is_ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}
