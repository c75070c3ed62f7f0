use crate::recipes::grpc::{GuardedChannel, guard};
use breaker_runtime::{Breaker, State, testing};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic::{Code, Request, Response, Status};
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

/// Does what the request's `service` says.
struct Scripted {
    stalled: Arc<Notify>,
}

#[tonic::async_trait]
impl Health for Scripted {
    type WatchStream = futures::stream::Empty<Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        match request.get_ref().service.as_str() {
            "ok" => Ok(Response::new(HealthCheckResponse::default())),
            "missing" => Err(Status::not_found("missing")),
            "broken" => Err(Status::internal("broken")),
            _ => {
                self.stalled.notify_one();
                std::future::pending().await
            }
        }
    }

    async fn watch(
        &self,
        _: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        Ok(Response::new(futures::stream::empty()))
    }
}

/// Calls from a spawned task, which shows that the client's futures are `Send`.
async fn code(client: &HealthClient<GuardedChannel>, service: &str) -> Code {
    let (mut client, request) =
        (client.clone(), HealthCheckRequest { service: service.to_owned() });
    let reply = tokio::spawn(async move { client.check(request).await }).await.unwrap();
    reply.map_or_else(|status| status.code(), |_| Code::Ok)
}

#[tokio::test]
async fn a_timeout_is_deadline_exceeded_and_a_refusal_is_unavailable() -> anyhow::Result<()> {
    let sandbox = testing::sandbox();
    let (listener, stalled) = (TcpListener::bind("127.0.0.1:0").await?, Arc::<Notify>::default());
    let channel =
        Endpoint::from_shared(format!("http://{}", listener.local_addr()?))?.connect_lazy();
    let server = HealthServer::new(Scripted { stalled: Arc::clone(&stalled) });
    tokio::spawn(Server::builder().serve_with_incoming(server, TcpIncoming::from(listener)));
    let breaker = Breaker::builder("health").max_failures(2).build()?;
    let client = HealthClient::new(guard(channel, breaker.clone()));

    for _ in 0..3 {
        assert_eq!(code(&client, "missing").await, Code::NotFound);
    }
    assert_eq!(code(&client, "broken").await, Code::Internal);
    let (timed_out, ()) = tokio::join!(code(&client, "stall"), async {
        stalled.notified().await;
        sandbox.advance(Duration::from_secs(5));
    });
    assert_eq!((timed_out, breaker.state()), (Code::DeadlineExceeded, State::Open));
    assert_eq!(code(&client, "ok").await, Code::Unavailable);

    sandbox.advance(Duration::from_secs(30));
    assert_eq!((code(&client, "ok").await, breaker.state()), (Code::Ok, State::Closed));
    Ok(())
}
