use breaker_runtime::tower::BreakerLayer;
use breaker_runtime::{Breaker, Cause};
use std::time::Duration;
use tonic::body::Body;
use tonic::codegen::http::{Request, Response};
use tonic::transport::{self, Channel};
use tonic::{Code, Status};
use tower::ServiceBuilder;
use tower::util::BoxCloneSyncService;

pub type GuardedChannel = BoxCloneSyncService<Request<Body>, Response<Body>, Status>;

/// Pass the result to any generated client's `new`.
pub fn guard(channel: Channel, breaker: Breaker) -> GuardedChannel {
    let layer = BreakerLayer::new(breaker).timeout(Duration::from_secs(5)).failure_if(is_failure);
    BoxCloneSyncService::new(
        ServiceBuilder::new().map_err(into_status).layer(layer).service(channel),
    )
}

/// A gRPC error is an HTTP 200. Other codes, such as `NotFound`, show that the server works.
fn is_failure(response: &Response<Body>) -> bool {
    use Code::{DeadlineExceeded, Internal, ResourceExhausted, Unavailable, Unknown};
    let code = Status::from_header_map(response.headers()).map(|status| status.code());
    matches!(code, Some(DeadlineExceeded | Internal | ResourceExhausted | Unavailable | Unknown))
        || response.status().is_server_error()
}

/// Without this, tonic would report the breaker's errors as `Unknown`.
fn into_status(cause: Cause<transport::Error>) -> Status {
    match cause {
        Cause::Failed(error) => Status::from_error(error.into()),
        Cause::Breaker(error) if error.is_timeout() => Status::deadline_exceeded(error.to_string()),
        refusal => Status::unavailable(refusal.to_string()),
    }
}
