//! Whatever is typed, the attribute gives an error or an expansion, and does not panic.

const NAMES: &str = "max_failures reset max_reset jitter probes failure_rate window min_calls slow_call
    max_concurrent max_keys fleet timeout fallback failure_if success_if clone stream ignore open_for into_error breaker key name
    crate r#key callTimeout max-failures é _ fn";

#[rustfmt::skip]
const VALUES: &[&str] = &[
    "0", "3", "-1", "1.5", "1e999", "0xffff_ffff_ffff_ffff_ffff_ffff_ffff_ffff_ff", "5s", "3u8", "1,5", "true",
    "'x'", "b\"x\"", "\"\"", "\"5s\"", "\"1,5s\"", "\"50%\"", "\"NaN%\"", "\"∞\"", "\"{\"", "\"a::b\"", "\"1.5\"",
    "\"18446744073709551615s 1000000000ns\"", "\"99999999999999999999y\"", "\"0.0000000000001s\"", "\"5µs\"",
    "city", "self", "self.last", "Self::cached", "<T as U>::V", "a::<{ 1 }>", "r#type", "LIMIT", "(LIMIT)", "||",
    "|| 0", "|a| a", "|a, b| a", "async |_| 0", "{}", "f!(city)", "&", "=", "", "Ok(1)", "#[a] b", "if a {}",
];

const ITEMS: &[&str] = &[
    "fn f(city: &str, (a, ref mut b): (u8, u8)) -> R { 1 }",
    "async fn f(&mut self, mut city: String) { self }",
    "fn f(self: Pin<&mut Self>, _: &mut u8) -> impl Future<Output = impl Sized> { #![a] b }",
    "fn f(self) -> BoxFuture<'_> { Box::pin(a) }",
    "static S: Breaker;",
    "fn f(&self, city: &str) -> Result<impl Stream<Item = R>, E> { a }",
    "impl<T> A for B<T> { #[circuit_breaker(key = city)] fn f(&self, city: u8) {} #[circuit_breaker] const C: u8 = 1; }",
];

#[test]
fn no_option_list_panics() {
    let names: Vec<&str> = NAMES.split_whitespace().collect();
    let (mut expanded, mut refused) = (0, 0);
    for seed in 0..4000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pick = |from: &[&'static str]| *random.choice(from).unwrap();
        let options: Vec<String> = (0..=seed % 3)
            .map(|_| {
                [
                    pick(&names),
                    pick(&["=", "=", "=", "=", ":", ""]),
                    pick(VALUES),
                    pick(&[",", ",", ",", "", ",,"]),
                ]
                .join(" ")
            })
            .collect();
        let (options, item) = (options.concat(), pick(ITEMS));
        let errors = std::panic::catch_unwind(|| super::errors(super::rewrite(&options, item)));
        match errors
            .unwrap_or_else(|_| panic!("seed {seed}: #[circuit_breaker({options})] {item}"))
            .len()
        {
            0 => expanded += 1,
            _ => refused += 1,
        }
    }
    assert!(expanded > 100 && refused > 100, "{expanded} expanded, {refused} refused");
}
