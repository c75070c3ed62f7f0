//! What a sync `timeout` carries to its worker.

use crate::{Reply, down};
use breaker_runtime::circuit_breaker;
use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

macro_rules! carried {
    ($($test:ident: $ty:ty = $value:expr;)*) => {$(
        #[test]
        #[allow(clippy::ptr_arg)]
        fn $test() {
            #[circuit_breaker(timeout = "1h")]
            fn show(value: $ty) -> Reply<String> {
                let same: $ty = value;
                Ok(format!("{same:?}"))
            }
            assert_eq!(show($value).unwrap(), format!("{:?}", $value));
        }
    )*};
}

carried! {
    text: &str = &String::from("a");
    string: &String = &String::from("a");
    path: &Path = Path::new("a");
    copy: &Ipv4Addr = &Ipv4Addr::LOCALHOST;
    slice_of_copy: &[Ipv4Addr] = &[Ipv4Addr::LOCALHOST];
    vec_of_copy: &Vec<Ipv4Addr> = &vec![Ipv4Addr::LOCALHOST];
    slice_of_strings: &[String] = &[String::from("a")];
    map: &BTreeMap<String, u8> = &BTreeMap::from([(String::from("a"), 1)]);
    some: Option<&str> = Some("a");
    none: Option<&[u8]> = None::<&[u8]>;
    callback: fn(&str) -> usize = str::len as fn(&str) -> usize;
    owned: Vec<String> = vec![String::from("a")];
}

#[test]
fn writes_through_an_arc_or_a_static_reach_the_original() {
    static FOR_EVER: AtomicU8 = AtomicU8::new(0);
    #[circuit_breaker(timeout = "1h")]
    fn write(counted: &Arc<AtomicU8>, for_ever: &'static AtomicU8) -> Reply<()> {
        counted.store(1, Relaxed);
        for_ever.store(2, Relaxed);
        Ok(())
    }
    let counted = Arc::default();
    write(&counted, &FOR_EVER).unwrap();
    assert_eq!([counted.load(Relaxed), FOR_EVER.load(Relaxed)], [1, 2]);
}

#[test]
fn the_fallback_has_the_receiver_and_the_arguments_too() {
    struct Client(usize);
    impl Client {
        #[circuit_breaker(timeout = "1h", fallback = Self::cached)]
        fn size<T: AsRef<str> + Clone + Send + 'static>(
            self: &Arc<Self>,
            city: &str,
            (more, _): (T, u8),
        ) -> Reply<usize> {
            assert_eq!((self.0, city, more.as_ref()), (1, "Oslo", "ab"));
            down()
        }
        fn cached(&self, city: &str, (more, _): (impl AsRef<str>, u8)) -> usize {
            self.0 + city.len() + more.as_ref().len()
        }
    }
    assert_eq!(Arc::new(Client(1)).size("Oslo", ("ab", 0)), Ok(7));
}

#[test]
fn clone_sends_handles_and_the_caller_keeps_its_own() {
    #[derive(Clone, Default)]
    struct Handle(Arc<AtomicU8>);
    impl Handle {
        #[circuit_breaker(timeout = "1h", clone = (self, pool, spare), fallback = Self::sum)]
        fn add(&self, pool: &Self, spare: Option<&Self>, text: &str) -> Reply {
            for handle in [self, pool, spare.unwrap()] {
                handle.0.fetch_add(text.parse().unwrap(), Relaxed);
            }
            down()
        }
        fn sum(&self, pool: &Self, spare: Option<&Self>, _: &str) -> u8 {
            [self, pool, spare.unwrap()].map(|handle| handle.0.load(Relaxed)).iter().sum()
        }
    }
    assert_eq!(Handle::default().add(&Handle::default(), Some(&Handle::default()), "2"), Ok(6));
}

#[test]
fn a_type_parameter_may_be_static_through_its_trait() {
    #[circuit_breaker(timeout = "1h")]
    fn keep<T: std::any::Any + Send, I: Iterator<Item: Send + 'static>>(
        value: T,
        item: I::Item,
    ) -> Reply<(T, I::Item)> {
        Ok((value, item))
    }
    assert_eq!(keep::<_, std::ops::Range<u8>>('a', 1), Ok(('a', 1)));
}
