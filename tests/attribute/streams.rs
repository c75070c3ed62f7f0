//! `stream = true`. The rules for counting a stream are tested in `behaviour/streams.rs`.

use crate::{Error, Reply, down, send};
use async_trait::async_trait;
use breaker_runtime::{Breaker, circuit_breaker, registry};
use futures::stream::{self, BoxStream, FusedStream, LocalBoxStream};
use futures::{Stream, StreamExt};
use std::future::pending;
use std::pin::{Pin, pin};

const BROKEN: [Reply; 2] = [Ok(1), Err(Error::Down)];
const REFUSED: [Reply; 1] = [Err(Error::Refused)];

type Events = Pin<Box<dyn Stream<Item = Reply> + Send + Sync>>;

async fn all<T>(items: impl Stream<Item = T>) -> Vec<T> {
    items.collect().await
}

async fn all_tried(items: impl futures::TryStream<Ok = u8, Error = Error>) -> Vec<Reply> {
    all(futures::TryStreamExt::into_stream(items)).await
}

/// The items, or else the error of opening the stream.
async fn opened(stream: Reply<impl Stream<Item = Reply>>) -> Vec<Reply> {
    match stream {
        Ok(items) => all(items).await,
        Err(error) => vec![Err(error)],
    }
}

/// Each shape of function, with and without a timeout. One broken stream must open the circuit.
macro_rules! shapes {
    ($($test:ident: [$($async:tt)?] -> $output:ty $body:block read by $read:ident $(after $await:tt)?;)*) => {$(
        #[tokio::test]
        async fn $test() {
            #[circuit_breaker(stream = true, max_failures = 1)]
            $($async)? fn patient() -> $output $body
            #[circuit_breaker(stream = true, max_failures = 1, timeout = "1h")]
            $($async)? fn timed() -> $output $body
            for expected in [&BROKEN[..], &REFUSED] {
                assert_eq!($read(patient()$(.$await)?).await, expected);
                assert_eq!($read(timed()$(.$await)?).await, expected);
            }
        }
    )*};
}

shapes! {
    opaque: [] -> impl Stream<Item = Reply> + Send + 'static { stream::iter(BROKEN) } read by all;
    unpin: [] -> impl FusedStream<Item = Reply> + Unpin { stream::iter(BROKEN).fuse() } read by all;
    try_stream: [] -> impl futures::TryStream<Ok = u8, Error = Error> { stream::iter(BROKEN) } read by all_tried;
    boxed_opaque: [] -> Pin<Box<impl Stream<Item = Reply>>> { Box::pin(stream::iter(BROKEN)) } read by all;
    boxed_unpin: [] -> Box<dyn Stream<Item = Reply> + Unpin + Send> { Box::new(stream::iter(BROKEN)) } read by all;
    boxed: [] -> BoxStream<'static, Reply> { stream::iter(BROKEN).boxed() } read by all;
    boxed_locally: [async] -> LocalBoxStream<'static, Reply> { Box::pin(stream::iter(BROKEN)) } read by all after await;
    aliased: [] -> Events { Box::pin(stream::iter(BROKEN)) } read by all;
    made_later: [async] -> impl Stream<Item = Reply> { stream::iter(BROKEN) } read by all after await;
    inside_ok: [] -> Reply<impl Stream<Item = Reply>> { Ok(stream::iter(BROKEN)) } read by opened;
    opened_later: [async] -> Reply<impl Stream<Item = Reply>> { Ok(stream::iter(BROKEN)) } read by opened after await;
    boxed_inside_ok: [async] -> Reply<Events> { Ok(Box::pin(stream::iter(BROKEN))) } read by opened after await;
    from_a_future: [] -> impl Future<Output = Reply<impl Stream<Item = Reply>>> { async { Ok(stream::iter(BROKEN)) } } read by opened after await;
}

#[tokio::test]
async fn a_stream_is_one_call_that_ends_with_it() {
    #[circuit_breaker(stream = true)]
    async fn one_call(text: &str, can_open: bool) -> Reply<impl Stream<Item = Reply>> {
        if can_open { Ok(stream::iter(text.bytes().map(Ok))) } else { down() }
    }
    let totals = || {
        let totals = registry::get("one_call").unwrap().snapshot();
        (totals.successes, totals.failures)
    };
    let items = send(send(one_call("ab", true)).await);
    assert_eq!(totals(), (0, 0));
    assert_eq!((opened(items).await, totals()), (vec![Ok(b'a'), Ok(b'b')], (1, 0)));
    assert_eq!((opened(one_call("", false).await).await, totals()), (vec![down()], (1, 1)));
}

#[tokio::test(start_paused = true)]
async fn the_timeout_limits_the_opening_and_each_item() {
    #[circuit_breaker(stream = true, timeout = "1s", into_error = |error| (id, error.is_timeout()))]
    async fn stall(id: u8, at_once: bool) -> impl Stream<Item = Result<u8, (u8, bool)>> {
        if at_once {
            pending::<()>().await;
        }
        stream::iter([Ok(id)]).chain(stream::pending())
    }
    assert_eq!(all(stall(1, false).await).await, [Ok(1), Err((1, true))]);
    assert_eq!(all(stall(2, true).await).await, [Err((2, true))]);
}

#[tokio::test]
async fn a_sync_function_s_stream_may_borrow_and_is_admitted_at_its_first_poll() {
    struct Client(Vec<u8>, Breaker);
    impl Client {
        #[circuit_breaker(stream = true, timeout = "1h", breaker = self.1)]
        fn drain(&mut self) -> impl Stream<Item = Reply> + '_ {
            stream::iter(self.0.drain(..).map(Ok))
        }
        #[circuit_breaker(stream = true, timeout = "1h", breaker = self.1)]
        fn aliased(&self) -> Events {
            Box::pin(stream::iter(BROKEN))
        }
    }
    let breaker = Breaker::builder("drain").build().unwrap();
    let mut client = Client(vec![1], breaker.clone());
    let (aliased, items) = (client.aliased(), client.drain());
    breaker.trip();
    assert_eq!([all(items).await, all(aliased).await], [REFUSED; 2]);
}

#[tokio::test]
async fn classifiers_see_each_item_and_keep_the_arguments() {
    #[circuit_breaker(
        stream = true,
        max_failures = 1,
        key = host,
        failure_if = |byte| host.as_bytes().contains(byte),
        success_if = |error| *error == Error::Down,
    )]
    fn watch(host: String) -> impl Stream<Item = Reply> {
        stream::iter([down(), Ok(b'a')])
    }
    for (host, second) in [("a", &REFUSED[..]), ("b", &[down(), Ok(b'a')])] {
        assert_eq!(all(watch(host.into())).await, [down(), Ok(b'a')]);
        assert_eq!(all(watch(host.into())).await, second);
    }
}

#[tokio::test]
async fn without_a_timeout_the_items_may_have_a_foreign_error() {
    #[circuit_breaker(stream = true, max_failures = 1)]
    async fn download() -> Reply<impl Stream<Item = Result<u8, std::fmt::Error>>> {
        Ok(stream::iter([Err(std::fmt::Error)]))
    }
    let (sender, heard) = std::sync::mpsc::channel();
    let breaker = registry::get("download").unwrap();
    let _listening =
        breaker.on_transition(move |event| sender.send(event.last_error.clone()).unwrap());
    assert!(pin!(download().await.unwrap()).next().await.unwrap().is_err());
    assert_eq!(download().await.err(), Some(Error::Refused));
    assert_eq!(heard.try_recv(), Ok(Some(std::fmt::Error.to_string())));
}

#[tokio::test]
async fn a_block_s_option_reaches_async_trait_methods_unless_they_turn_it_off() {
    #[async_trait]
    trait Api {
        async fn watch(&self) -> Reply<BoxStream<'_, Reply>>;
        async fn get(&self) -> Reply;
    }
    struct Remote;
    #[circuit_breaker(stream = true, max_failures = 1)]
    #[async_trait]
    impl Api for Remote {
        #[circuit_breaker]
        async fn watch(&self) -> Reply<BoxStream<'_, Reply>> {
            Ok(stream::iter(BROKEN).boxed())
        }
        #[circuit_breaker(stream = false)]
        async fn get(&self) -> Reply {
            Ok(1)
        }
    }
    assert_eq!(opened(Remote.watch().await).await, BROKEN);
    assert_eq!(Remote.get().await, Err(Error::Refused));
}

#[tokio::test(start_paused = true)]
async fn a_stream_of_plain_values_is_only_a_value() {
    #[circuit_breaker(timeout = "1s", fallback = stream::iter([7]).boxed())]
    async fn subscribe() -> BoxStream<'static, u8> {
        pending().await
    }
    assert_eq!(all(subscribe().await).await, [7]);
}

#[tokio::test]
async fn a_boxed_stream_may_outlive_its_items_type() {
    fn parse<T: std::str::FromStr>(text: &str) -> Reply<T> {
        text.parse().or_else(|_| down())
    }
    #[circuit_breaker(stream = true, max_failures = 1)]
    fn bare<T: std::str::FromStr>(text: &str) -> BoxStream<'_, Reply<T>> {
        stream::iter(text.split(' ')).map(|word| parse(word)).boxed()
    }
    #[circuit_breaker(stream = true, max_failures = 1, timeout = "1h")]
    async fn inside_ok<T: std::str::FromStr>(
        text: &'static str,
    ) -> Reply<Pin<Box<dyn Stream<Item = Reply<T>> + Send>>> {
        if parse::<u8>(&text[..1])? == 0 {
            return Err(Error::Down);
        }
        match text.split_once(' ') {
            None => Ok(Box::pin(stream::once(async { parse(text) }))),
            Some(_) => Ok(stream::iter(text.split(' ')).map(|word| parse(word)).boxed()),
        }
    }
    assert_eq!(all(bare("1 x")).await, BROKEN);
    assert_eq!(all(bare("1")).await, REFUSED);
    assert_eq!(opened(send(inside_ok("2")).await).await, [Ok(2)]);
    assert_eq!(opened(inside_ok("1 x").await).await, BROKEN);
    assert_eq!(opened(inside_ok("2").await).await, REFUSED);
}
