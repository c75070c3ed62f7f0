//! Beside other attributes that rewrite a function.

use crate::{Reply, TRIPS, down};
use async_trait::async_trait;
use axum::extract::{Path, State};
use axum::http::{Request, StatusCode};
use axum::response::IntoResponse;
use breaker_runtime::circuit_breaker;
use tower::ServiceExt;
use tracing::instrument;

#[async_trait]
trait Api: Send {
    async fn get(&self, id: &str) -> Reply;
    async fn change(&mut self, pair: (u8, String), log: &mut Vec<u8>) -> Reply;
    async fn spend(self: Box<Self>, id: String) -> Reply<usize>;
    async fn traced(&self) -> Reply;

    #[circuit_breaker(timeout = "1s", fallback = 5)]
    async fn provided(&self) -> u8 {
        std::future::pending::<()>().await;
        0
    }

    #[circuit_breaker(fallback = second)]
    async fn pairs(&self, (first, _): (u8, u8), (second, _): (u8, u8)) -> Reply {
        assert_eq!((first, second), (1, 3));
        down()
    }

    #[circuit_breaker(timeout = "1s", fallback = ())]
    async fn unit(&self) {
        std::future::pending::<()>().await;
    }
}

#[derive(Debug)]
struct Remote(u8);

#[async_trait]
impl Api for Remote {
    #[circuit_breaker(max_failures = 1, key = id)]
    async fn get(&self, id: &str) -> Reply {
        assert_eq!(id, "a");
        down()
    }

    #[circuit_breaker(key = host, fallback = self.0 + step + log[0])]
    async fn change(&mut self, (step, host): (u8, String), log: &mut Vec<u8>) -> Reply {
        self.0 += step;
        log.push(host.parse().unwrap());
        down()
    }

    #[circuit_breaker(fallback = id.len())]
    async fn spend(self: Box<Self>, mut id: String) -> Reply<usize> {
        assert_eq!(id.pop(), Some('c'));
        down()
    }

    #[instrument]
    #[circuit_breaker(max_failures = 1)]
    async fn traced(&self) -> Reply {
        down()
    }
}

#[tokio::test(start_paused = true)]
async fn async_trait_methods_are_guarded() {
    let mut api: Box<dyn Api + Sync> = Box::new(Remote(1));
    assert_eq!([api.get("a").await, api.get("a").await], TRIPS);
    assert_eq!([api.traced().await, api.traced().await], TRIPS);
    assert_eq!(api.change((2, "10".into()), &mut Vec::new()).await, Ok(15));
    assert_eq!((api.provided().await, api.unit().await), (5, ()));
    assert_eq!(api.pairs((1, 2), (3, 4)).await, Ok(3));
    assert_eq!(api.spend("abc".into()).await, Ok(3));
}

#[test]
fn async_trait_keeps_the_order_of_drops() {
    struct Noisy(u8, std::sync::mpsc::Sender<u8>);
    impl Drop for Noisy {
        fn drop(&mut self) {
            self.1.send(self.0).unwrap();
        }
    }
    #[async_trait]
    trait Orders: Sized + Send + Sync + 'static {
        #[circuit_breaker]
        async fn borrowed(&self, _: Noisy, (_second, _): (Noisy, u8), third: Noisy) -> Reply {
            Ok(third.0)
        }
        #[circuit_breaker]
        async fn owned(self, _: Noisy, second: Noisy) -> Reply {
            Ok(second.0)
        }
    }
    impl Orders for Noisy {}
    let (sender, dropped) = std::sync::mpsc::channel();
    let new = |id| Noisy(id, sender.clone());
    let this = new(0);
    assert_eq!(futures::executor::block_on(this.borrowed(new(1), (new(2), 0), new(3))), Ok(3));
    assert_eq!(futures::executor::block_on(this.owned(new(1), new(2))), Ok(2));
    assert_eq!(dropped.try_iter().collect::<Vec<_>>(), [3, 2, 1, 2, 1, 0]);
}

#[tokio::test]
async fn instrument_goes_above_or_below() {
    struct Opaque;
    #[instrument(skip(_opaque))]
    #[circuit_breaker(max_failures = 1)]
    async fn above((id, _opaque): (u8, Opaque)) -> Reply {
        down()
    }
    #[circuit_breaker(max_failures = 1)]
    #[instrument(skip(_opaque), fields(next = id + 1))]
    async fn below((id, _opaque): (u8, Opaque), _: Opaque) -> Reply {
        down()
    }
    #[circuit_breaker(max_failures = 1)]
    #[instrument(err(Debug))]
    fn sync(id: u8) -> Reply {
        down()
    }
    assert_eq!([above((1, Opaque)).await, above((1, Opaque)).await], TRIPS);
    assert_eq!([below((1, Opaque), Opaque).await, below((1, Opaque), Opaque).await], TRIPS);
    assert_eq!([sync(1), sync(1)], TRIPS);
}

#[tokio::test(start_paused = true)]
async fn axum_handlers_are_still_handlers() {
    #[circuit_breaker(timeout = "1s", key = city, fallback = StatusCode::GATEWAY_TIMEOUT)]
    async fn handler(
        State(slow): State<&'static str>,
        Path(city): Path<String>,
    ) -> impl IntoResponse {
        if city == slow {
            std::future::pending::<()>().await;
        }
        StatusCode::OK
    }
    let app = axum::Router::new().route("/{city}", axum::routing::get(handler)).with_state("oslo");
    for (path, status) in [("/rome", StatusCode::OK), ("/oslo", StatusCode::GATEWAY_TIMEOUT)] {
        let request = Request::get(path).body(axum::body::Body::empty()).unwrap();
        assert_eq!(app.clone().oneshot(request).await.unwrap().status(), status);
    }
}

#[test]
fn instrument_still_covers_a_returned_future_and_names_self() {
    #[derive(Debug)]
    struct Client;
    fn fields() -> Reply<String> {
        Ok(tracing::Span::current().metadata().expect("in a span").fields().to_string())
    }
    impl Client {
        #[circuit_breaker]
        #[instrument(err(Debug))]
        fn boxed(id: String) -> futures::future::BoxFuture<'static, Reply<String>> {
            Box::pin(async move { fields().map(|fields| fields + &id) })
        }
        #[instrument]
        #[circuit_breaker(fallback = String::new)]
        async fn exclusive(&mut self) -> Reply<String> {
            fields()
        }
    }
    let _subscribed = tracing::subscriber::set_default(tracing_subscriber::registry());
    assert_eq!(futures::executor::block_on(Client::boxed("!".into())).unwrap(), "{id}!");
    assert_eq!(futures::executor::block_on(Client.exclusive()).unwrap(), "{self}");
}
