use crate::{Error, Reply, TRIPS, down, send};
use breaker_runtime::{Cause, circuit_breaker};
use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

/// Each receiver, sync and async, with a field, a method and a path as its fallback.
macro_rules! receivers {
    ($($test:ident($($receiver:tt)*) $this:ident $body:block on $wrap:expr => $expected:literal;)*) => {$(
        #[tokio::test]
        #[allow(clippy::boxed_local, clippy::needless_arbitrary_self_type)]
        async fn $test() {
            #[derive(Clone)]
            struct Client {
                last: u8,
            }
            impl Client {
                const fn cached(&self) -> u8 { self.last }
                #[circuit_breaker(fallback = $this.last)]
                fn field($($receiver)*) -> Reply $body
                #[circuit_breaker(fallback = Self::cached)]
                fn method($($receiver)*) -> Reply $body
                #[circuit_breaker(fallback = $this.cached())]
                async fn field_later($($receiver)*) -> Reply $body
                #[circuit_breaker(fallback = Client::cached)]
                async fn path_later($($receiver)*) -> Reply $body
            }
            let new = || Client { last: 1 };
            let answers = [
                Client::field($wrap(&mut new())),
                Client::method($wrap(&mut new())),
                Client::field_later($wrap(&mut new())).await,
                Client::path_later($wrap(&mut new())).await,
            ];
            assert_eq!(answers, [Ok($expected); 4]);
        }
    )*};
}

fn owned<T: Clone>(client: &T) -> T {
    client.clone()
}

// A borrowed receiver shows the body's change; an owned one was cloned before it.
receivers! {
    shared(&self) self { assert_eq!(self.last, 1); down() } on std::convert::identity => 1;
    exclusive(&mut self) self { self.last += 1; down() } on std::convert::identity => 2;
    exclusive_typed(self: &mut Self) self { self.last += 1; down() } on std::convert::identity => 2;
    exclusive_passed_on(&mut self) self { let this = self; this.last += 1; down() } on std::convert::identity => 2;
    pinned(self: Pin<&mut Self>) self { self.get_mut().last += 1; down() } on Pin::new => 2;
    by_value(self) self { assert_eq!(Box::new(self).last, 1); down() } on owned => 1;
    by_mut_value(mut self) self { self.last += 1; assert_eq!(self.last, 2); down() } on owned => 1;
    boxed(self: Box<Self>) self { drop(self); down() } on |client| Box::new(owned(client)) => 1;
    counted(self: Arc<Self>) self { drop(self); down() } on |client| Arc::new(owned(client)) => 1;
    counted_locally(self: Rc<Self>) self { drop(self); down() } on |client| Rc::new(owned(client)) => 1;
}

#[test]
fn a_receiver_that_the_fallback_skips_need_not_be_clone() {
    struct Unique(u8);
    const fn zero() -> u8 {
        0
    }
    impl Unique {
        #[circuit_breaker(fallback = zero)]
        fn spend(self) -> Reply {
            assert_eq!(self.0, 1);
            down()
        }
    }
    assert_eq!(Unique(1).spend(), Ok(0));
}

#[test]
fn self_reads_the_same_in_macros() {
    #[derive(Clone, Debug)]
    struct Client(u8);
    impl Client {
        #[circuit_breaker(fallback = String::new)]
        fn text(&mut self) -> Reply<String> {
            self.0 += 1;
            Ok(format!("{} {self:?}", stringify!(self.0)))
        }
        #[circuit_breaker(fallback = format!("{self:?} {{self}}"))]
        fn spent(self) -> Reply<String> {
            down()
        }
    }
    assert_eq!(Client(1).text().unwrap(), "self.0 Client(2)");
    assert_eq!(Client(1).spent().unwrap(), "Client(1) {self}");
}

#[tokio::test]
async fn an_exclusive_receiver_needs_no_sync() {
    struct Client(Cell<u8>);
    impl Client {
        #[circuit_breaker(timeout = "1s", fallback = Self::again)]
        async fn read<T: Copy + Send + Into<u8>>(&mut self, step: T, log: &mut Vec<u8>) -> Reply {
            tokio::task::yield_now().await;
            self.0.set(step.into());
            log.push(1);
            down()
        }
        async fn again<T>(&mut self, _: T, log: &mut Vec<u8>, cause: Cause<Error>) -> u8 {
            assert_eq!(cause, Cause::Failed(Error::Down));
            log.push(2);
            *self.0.get_mut()
        }
    }
    let mut log = Vec::new();
    assert_eq!(send(Client(Cell::new(0)).read(7, &mut log)).await, Ok(7));
    assert_eq!(log, [1, 2]);
}

#[tokio::test]
async fn trait_methods_are_guarded_default_or_not() {
    trait Api {
        fn required(&self) -> Reply;
        async fn native(&self) -> Reply;
        #[circuit_breaker(max_failures = 1)]
        fn provided(&self) -> Reply {
            down()
        }
        #[circuit_breaker(fallback = Self::spare)]
        async fn provided_later(&self) -> Reply {
            down()
        }
        fn spare(&self) -> u8 {
            4
        }
    }
    impl Api for str {
        #[circuit_breaker(max_failures = 1)]
        fn required(&self) -> Reply {
            down()
        }
        #[circuit_breaker(max_failures = 1)]
        async fn native(&self) -> Reply {
            down()
        }
    }
    assert_eq!(["".required(), "".required()], TRIPS);
    assert_eq!(["".provided(), "".provided()], TRIPS);
    assert_eq!(["".native().await, "".native().await], TRIPS);
    assert_eq!("".provided_later().await, Ok(4));
}

#[tokio::test]
async fn an_exclusive_receiver_may_be_shared_moved_or_replaced() {
    #[derive(Debug)]
    struct Client(Vec<u8>);
    const fn peek(client: &Client) -> usize {
        client.0.len()
    }
    impl Client {
        #[circuit_breaker(fallback = self.0.len())]
        fn shared(&mut self) -> Reply<usize> {
            use self::Error as Fault;
            fn nested(client: &Client) -> Fault {
                trait Own {
                    fn fault(&self) -> Fault {
                        let _ = self;
                        Fault::Down
                    }
                }
                impl Own for Client {}
                client.fault()
            }
            for _ in &self.0 {
                assert_eq!((peek(self), format!("{self:?}")), (1, "Client([1])".to_owned()));
            }
            Err(nested(self))
        }
        #[circuit_breaker(fallback = self.0.len())]
        async fn moved(&mut self) -> Reply<usize> {
            async move { self.0.push(2) }.await;
            down()
        }
        #[circuit_breaker(fallback = usize::default)]
        #[allow(clippy::needless_arbitrary_self_type)]
        fn replaced(mut self: &mut Self) -> Reply<usize> {
            let before = self.0.len();
            self = Box::leak(Box::new(Self(Vec::new())));
            Ok(before + peek(self))
        }
        #[circuit_breaker(fallback = None)]
        fn drained(&mut self) -> Reply<Option<impl Iterator<Item = u8>>> {
            Ok(Some(self.0.drain(..)))
        }
    }
    let mut client = Client(vec![1]);
    assert_eq!([client.shared(), client.moved().await, client.replaced()], [Ok(1), Ok(2), Ok(2)]);
    assert_eq!(client.drained().unwrap().unwrap().count(), 2);
}

#[test]
fn a_receiver_that_no_option_needs_is_left_as_written() {
    struct Client(u8);
    impl Client {
        #[circuit_breaker]
        #[allow(clippy::needless_arbitrary_self_type)]
        fn replaced(mut self: &mut Self) -> Reply<String> {
            self.0 += 1;
            self = Box::leak(Box::new(Self(7)));
            Ok(format!("{} {}", stringify!(self), self.0))
        }
    }
    assert_eq!(Client(1).replaced().unwrap(), "self 7");
}

#[test]
fn renaming_the_receiver_changes_nothing_else() {
    struct Client(u8);
    impl Client {
        #[circuit_breaker(fallback = Default::default)]
        fn passed_on(&mut self) -> Reply<(String, [u8; 1])> {
            let this = self;
            Ok((String::from("{self}"), [this.0 + 1]))
        }
    }
    assert_eq!(Client(1).passed_on(), Ok((String::from("{self}"), [2])));
}
