use crate::{Reply, TRIPS, down, send};
use breaker_runtime::{Cause, circuit_breaker};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};
use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use tokio::task::yield_now;

type Pending = Pin<Box<dyn Future<Output = Reply> + Send + Sync>>;

macro_rules! returned {
    ($($test:ident -> $future:ty $body:block)*) => {$(
        #[tokio::test]
        async fn $test() {
            #[circuit_breaker(max_failures = 1, timeout = "1s")]
            fn call() -> $future $body
            assert_eq!([call().await, call().await], TRIPS);
        }
    )*};
}

returned! {
    an_async_block -> impl Future<Output = Reply> + Send + 'static { async { down::<()>()?; Ok(1) } }
    a_combinator -> impl Future<Output = Reply> + Unpin { std::future::ready(()).map(|()| down()) }
    a_box -> Pin<Box<dyn Future<Output = Reply>>> { Box::pin(async { down() }) }
    a_box_from_either_branch -> BoxFuture<'static, Reply> {
        if std::hint::black_box(true) { return Box::pin(async { down() }); }
        async { Ok(1) }.boxed()
    }
    a_local_box -> LocalBoxFuture<'static, Reply> { async { down() }.boxed_local() }
    an_alias_of_a_box -> Pending { Box::pin(std::future::ready(down())) }
}

#[tokio::test]
async fn statements_run_at_the_call_and_admission_at_the_first_poll() {
    #[circuit_breaker(max_failures = 1)]
    fn call(calls: &Cell<u8>) -> impl Future<Output = Reply> + use<> {
        calls.set(calls.get() + 1);
        async { down() }
    }
    let calls = Cell::new(0);
    let (first, second) = (send(call(&calls)), call(&calls));
    assert_eq!(calls.get(), 2);
    assert_eq!([second.await, first.await], TRIPS);
}

#[tokio::test]
async fn a_static_future_holds_only_what_its_fallback_takes() {
    struct Service(u8);
    fn echo(id: u8) -> Reply {
        Ok(id)
    }
    impl tower::Service<&str> for Service {
        type Response = u8;
        type Error = crate::Error;
        type Future = BoxFuture<'static, Reply>;
        fn poll_ready(&mut self, _: &mut std::task::Context<'_>) -> std::task::Poll<Reply<()>> {
            Ok(()).into()
        }
        #[circuit_breaker(key = text, fallback = u8::default)]
        fn call(&mut self, text: &str) -> Self::Future {
            self.0 += 1;
            std::future::ready(down()).boxed()
        }
    }
    #[circuit_breaker(fallback = echo)]
    fn opaque(_id: u8) -> impl Future<Output = Reply> {
        async { down() }
    }
    let future = tower::Service::call(&mut Service(0), &String::from("a"));
    assert_eq!((future.await, opaque(3).await), (Ok(0), Ok(3)));
}

#[tokio::test]
async fn a_returned_future_may_give_impl_trait() {
    #[circuit_breaker]
    fn call(text: &str) -> impl Future<Output = Reply<impl Iterator<Item = char>>> {
        std::future::ready(Ok(text.chars()))
    }
    #[circuit_breaker]
    fn nested() -> impl Future<Output = Reply<(u8, [impl ToString; 1])>> {
        std::future::ready(Ok((1, [2])))
    }
    assert_eq!(call("ab").await.unwrap().count(), 2);
    assert_eq!(nested().await.unwrap().1[0].to_string(), "2");
}

#[test]
fn ending_in_block_on_is_not_returning_a_future() {
    #[circuit_breaker(max_failures = 1)]
    fn call() -> Reply {
        futures::executor::block_on(Box::pin(async { down() }))
    }
    assert_eq!([call(), call()], TRIPS);
}

#[tokio::test]
async fn an_error_that_is_not_send_leaves_the_future_send() {
    type Local = Result<u8, Rc<str>>;
    fn with_cause(cause: Cause<Rc<str>>) -> Local {
        if let Cause::Failed(error) = cause { Err(error) } else { Ok(0) }
    }
    async fn later() -> u8 {
        yield_now().await;
        2
    }
    macro_rules! stays_send {
        ($fallback:expr => $expected:expr) => {{
            #[circuit_breaker(timeout = "1s", fallback = $fallback)]
            async fn call() -> Local {
                yield_now().await;
                Err("down".into())
            }
            assert_eq!(send(call()).await, $expected);
        }};
    }
    static CACHE: std::sync::Mutex<u8> = std::sync::Mutex::new(5);
    stays_send!(with_cause => Err("down".into()));
    stays_send!(|cause| with_cause(cause).map(|zero| zero + 1) => Err("down".into()));
    stays_send!(later => Ok(2));
    stays_send!(later().await + 1 => Ok(3));
    stays_send!(|_| later() => Ok(2));
    stays_send!(*CACHE.lock().unwrap() => Ok(5));
}

#[test]
fn the_future_grows_by_at_most_320_bytes_and_its_arguments() {
    async fn plain(seed: [u8; 64]) -> Reply {
        let buffer = [seed[0]; 4096];
        yield_now().await;
        Ok(std::hint::black_box(buffer)[0])
    }
    #[circuit_breaker(timeout = "1s", key = seed[0], failure_if = |byte| *byte == 0, fallback = u8::default)]
    async fn guarded(seed: [u8; 64]) -> Reply {
        let buffer = [seed[0]; 4096];
        yield_now().await;
        Ok(std::hint::black_box(buffer)[0])
    }
    let growth = size_of_val(&guarded([0; 64])) - size_of_val(&plain([0; 64]));
    assert!(growth <= 320 + 64, "grew by {growth}");
}

#[tokio::test]
async fn a_returned_future_outlives_the_owner_of_its_breaker() {
    struct Client(breaker_runtime::Breaker);
    impl Client {
        #[circuit_breaker(breaker = self.0)]
        fn call(&self) -> impl Future<Output = Reply> + use<> {
            async { down() }
        }
    }
    let client =
        Client(breaker_runtime::Breaker::builder("owned").max_failures(1).build().unwrap());
    let (first, second) = (client.call(), client.call());
    drop(client);
    assert_eq!([first.await, second.await], TRIPS);
}

#[tokio::test]
async fn a_returned_future_may_outlive_its_output_s_type() {
    #[circuit_breaker(fallback = T::default)]
    fn opaque<T: Default>() -> impl Future<Output = Reply<T>> + 'static {
        async { down() }
    }
    #[circuit_breaker(timeout = "1s")]
    fn boxed<T: Default>(key: &mut String) -> BoxFuture<'_, Reply<T>> {
        tracing::debug!("a log line cannot return");
        Box::pin(async move {
            key.push('!');
            Ok(T::default())
        })
    }
    #[circuit_breaker]
    fn by_method<'a>() -> BoxFuture<'static, Reply<&'a str>> {
        use futures::FutureExt as _;
        async { Ok("") }.boxed()
    }
    let answers = [opaque().await, boxed(&mut String::new()).await, by_method().await];
    assert_eq!(answers, [Ok(""); 3]);
}

#[tokio::test]
async fn a_future_that_a_macro_returns_early_is_guarded_too() {
    macro_rules! bail {
        () => {
            if std::hint::black_box(true) {
                return Box::pin(async { down() });
            }
        };
    }
    #[circuit_breaker(max_failures = 1)]
    fn call() -> BoxFuture<'static, Reply> {
        bail!();
        Box::pin(async { Ok(1) })
    }
    assert_eq!([call().await, call().await], TRIPS);
}

#[test]
fn a_box_in_the_last_expression_is_the_only_allocation() {
    #[circuit_breaker]
    fn call(id: u8) -> BoxFuture<'static, Reply<usize>> {
        Box::pin(async move {
            let buffer = [id; 4096];
            std::future::ready(()).await;
            Ok(buffer.len())
        })
    }
    assert_eq!(call(1).now_or_never(), Some(Ok(4096)));
    let allocated = allocation_counter::measure(|| assert!(call(1).now_or_never().is_some()));
    assert_eq!(allocated.count_total, 1);
    assert!(allocated.bytes_total < 4096 + 512, "{} bytes", allocated.bytes_total);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_drops_the_body_inside_the_call_and_before_the_fallback() {
    #[circuit_breaker(max_failures = 2)]
    static DATABASE: breaker_runtime::Breaker;
    #[circuit_breaker(breaker = DATABASE)]
    async fn query() -> Reply {
        std::future::pending().await
    }
    #[circuit_breaker(breaker = DATABASE, timeout = "5s", fallback = *lock.try_lock().unwrap())]
    async fn report(lock: &tokio::sync::Mutex<u8>) -> Reply {
        let _held = lock.lock().await;
        query().await
    }
    assert_eq!(report(&7.into()).await, Ok(7));
    assert_eq!(DATABASE.snapshot().failures_in_a_row, 1);
}

#[tokio::test]
async fn each_exit_of_a_generic_boxed_future_is_guarded() {
    #[circuit_breaker(max_failures = 9)]
    fn exits<T: Default>(exit: &u8) -> BoxFuture<'_, Reply<T>> {
        let is = |wanted| {
            if *exit == wanted {
                return true;
            }
            false
        };
        if is(0) {
            return Box::pin(async { down() });
        }
        let Some(rest) = exit.checked_sub(2) else { return async { down() }.boxed() };
        match rest {
            0 => Box::pin(async move { Ok(T::default()) }),
            1 if is(3) => {
                if rest == 0 {
                    unreachable!()
                } else {
                    Box::pin(async { down() })
                }
            }
            _ => return Box::pin(async { down() }),
        }
    }
    for exit in 0..5 {
        assert_eq!(exits::<u8>(&exit).await.is_ok(), exit == 2);
    }
    let totals = breaker_runtime::registry::get("exits").unwrap().snapshot();
    assert_eq!((totals.successes, totals.failures), (1, 4));
}

#[tokio::test]
async fn a_generic_box_from_another_function_needs_no_bound() {
    fn query<'a, T: Default>(calls: &Cell<u8>, key: &'a str) -> BoxFuture<'a, Reply<T>> {
        calls.set(calls.get() + 1);
        Box::pin(async move { if key.is_empty() { down() } else { Ok(T::default()) } })
    }
    struct Client(Cell<u8>);
    impl Client {
        #[circuit_breaker(max_failures = 1, timeout = "1s")]
        fn get<'a, K: Send + 'a, T: Default>(
            &'a mut self,
            key: &'a str,
            _: K,
        ) -> BoxFuture<'a, Reply<T>> {
            query(&self.0, key)
        }
        #[circuit_breaker(fallback = T::default)]
        fn first<T: Default>(&mut self, _: Vec<u8>) -> BoxFuture<'_, Reply<T>> {
            query(&self.0, "")
        }
        // This one has its bound from `Any`, and its future cannot hold the argument.
        #[circuit_breaker]
        fn detached<T: Default + std::any::Any>(&self) -> BoxFuture<'static, Reply<T>> {
            query(&self.0, "key")
        }
    }
    let mut client = Client(Cell::new(0));
    drop(client.get::<_, u8>("", ()));
    assert_eq!(client.0.get(), 1, "the statements run at the call");
    assert_eq!(send(client.get("key", ())).await, Ok(0));
    assert_eq!([client.get("", ()).await, client.get("", ()).await], TRIPS);
    assert_eq!([client.first(Vec::new()).await, client.detached().await], [Ok(0), Ok(0)]);
}
