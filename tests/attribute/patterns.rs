use crate::{Reply, down};
use breaker_runtime::{circuit_breaker, registry};
use std::cell::RefCell;

#[derive(Clone)]
struct Request {
    host: String,
    retries: u8,
}

struct Noisy<'a>(u8, &'a RefCell<Vec<u8>>);

impl Drop for Noisy<'_> {
    fn drop(&mut self) {
        self.1.borrow_mut().push(self.0);
    }
}

/// The same function with and without the attribute.
macro_rules! twins {
    ($plain:ident $guarded:ident [$($qualifier:tt)*] $($rest:tt)*) => {
        $($qualifier)* fn $plain $($rest)*
        #[circuit_breaker(fallback = u8::default)]
        $($qualifier)* fn $guarded $($rest)*
    };
}

type Pair<'a> = (Noisy<'a>, Noisy<'a>);

impl Noisy<'_> {
    twins!(plain guarded [] (self, _: Noisy<'_>, (first, _): Pair<'_>, (_, ref _last): Pair<'_>, _unused: Noisy<'_>) -> Reply {
        let _local = Noisy(first.0 + 10, first.1);
        down()
    });
    twins!(plain_later guarded_later [async] (self, _: Noisy<'_>, (first, _): Pair<'_>, (_, ref _last): Pair<'_>, _unused: Noisy<'_>) -> Reply {
        let _local = Noisy(first.0 + 10, first.1);
        down()
    });
}

#[tokio::test]
async fn arguments_drop_in_the_same_order() {
    let log = RefCell::new(Vec::new());
    let new = |id| Noisy(id, &log);
    macro_rules! order {
        ($method:ident $($wait:tt)*) => {{
            let _ = new(0).$method(new(1), (new(2), new(3)), (new(4), new(5)), new(6))$($wait)*;
            log.take()
        }};
    }
    assert_eq!(order!(guarded), order!(plain));
    assert_eq!(order!(guarded_later.await), order!(plain_later.await));
}

#[test]
fn options_name_a_pattern_s_bindings() {
    #[circuit_breaker(key = host, fallback = format!("{host}/{tries}/{port}"))]
    fn by_pattern(
        Request { mut host, retries: tries, .. }: Request,
        &(port, _): &(u16, u8),
        [_, ref mut slot]: [u8; 2],
    ) -> Reply<String> {
        host.push('!');
        *slot += 1;
        assert_eq!((host.as_str(), *slot), ("a!", 2));
        down()
    }
    let request = Request { host: "a".into(), retries: 3 };
    assert_eq!(by_pattern(request, &(80, 0), [0, 1]).unwrap(), "a/3/80");
    assert_eq!(registry::get("by_pattern").unwrap().keys()[0].0, "a");
}

#[test]
fn a_fallback_function_gets_the_whole_of_a_destructured_argument() {
    fn whole(request: Request, pair: &mut (u8, u8)) -> String {
        request.host + &pair.0.to_string()
    }
    #[circuit_breaker(key = host, fallback = whole)]
    fn call(Request { host, retries }: Request, (first, _): &mut (u8, u8)) -> Reply<String> {
        *first = retries;
        drop(host);
        down()
    }
    assert_eq!(call(Request { host: "a".into(), retries: 3 }, &mut (0, 0)).unwrap(), "a3");
}

#[test]
fn arguments_may_be_configured_out() {
    const fn sum(first: u8, second: u8) -> u8 {
        first + second
    }
    #[circuit_breaker(timeout = "1h", fallback = sum)]
    fn call(
        #[cfg(test)] first: u8,
        #[cfg(not(test))] first: &Missing,
        #[cfg(not(test))] (_, _): Missing,
        #[expect(unused_variables)] second: u8,
    ) -> Reply {
        assert_eq!(first, 1);
        down()
    }
    assert_eq!(call(1, 2), Ok(3));
}

#[test]
fn an_option_may_change_a_mut_argument_or_reuse_its_name() {
    struct Unique;
    #[circuit_breaker(key = bytes.next().unwrap(), failure_if = |all| all.iter().any(|item| *item > 9))]
    fn rest(
        mut bytes: std::vec::IntoIter<u8>,
        item: Unique,
        #[expect(non_snake_case)] More: u8,
    ) -> Reply<Vec<u8>> {
        let Unique = item;
        Ok(bytes.chain([More]).collect())
    }
    assert_eq!(rest(vec![1, 2].into_iter(), Unique, 3), Ok(vec![2, 3]));
}

#[test]
fn a_pinned_argument_is_lent_to_the_body_and_then_to_the_fallback() {
    #[circuit_breaker(fallback = *count)]
    fn bump(count: std::pin::Pin<&mut u8>) -> Reply {
        *count.get_mut() += 1;
        down()
    }
    assert_eq!(bump(std::pin::pin!(1)), Ok(2));
}

#[test]
fn a_receiver_drops_whole_though_the_body_takes_one_field() {
    struct Both<'a>(#[allow(dead_code)] Noisy<'a>, Noisy<'a>);
    impl Both<'_> {
        twins!(plain guarded [] (self) -> Reply { Ok(std::hint::black_box(&self.1).0) });
    }
    let log = RefCell::new(Vec::new());
    for method in [Both::plain, Both::guarded] {
        assert_eq!((method(Both(Noisy(0, &log), Noisy(1, &log))), log.take()), (Ok(1), vec![0, 1]));
    }
}

impl Noisy<'_> {
    twins!(plain_named guarded_named [async] (self, first: Noisy<'_>, mut second: Noisy<'_>, _: &u8, third: Noisy<'_>, (_, _last): Pair<'_>) -> Reply {
        second.0 += first.0 + third.0;
        down()
    });
}

#[tokio::test]
async fn arguments_that_stay_captured_drop_in_the_same_order() {
    let log = RefCell::new(Vec::new());
    let new = |id| Noisy(id, &log);
    let _ = new(0).plain_named(new(1), new(2), &0, new(3), (new(4), new(5))).await;
    let expected = log.take();
    let _ = new(0).guarded_named(new(1), new(2), &0, new(3), (new(4), new(5))).await;
    assert_eq!(log.take(), expected);
}

#[tokio::test]
async fn an_async_body_may_give_an_argument_a_borrow_of_its_own_local() {
    #[circuit_breaker]
    async fn length(mut name: Option<&str>) -> Reply<usize> {
        let default = String::from("abc");
        if name.is_none() {
            name = Some(&default);
        }
        Ok(name.map_or(0, str::len))
    }
    assert_eq!(length(None).await, Ok(3));
}
