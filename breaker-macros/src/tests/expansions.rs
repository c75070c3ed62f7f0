//! Run with `UPDATE_EXPECT=1` to rewrite `snapshots/`.

fn check(snapshot: &str, options: &str, item: &str) {
    let expansion = prettyplease::unparse(&syn::parse2(super::rewrite(options, item)).unwrap());
    let shown = format!("// #[circuit_breaker({options})]\n// {item}\n\n{expansion}");
    expect_test::expect_file![format!("../../snapshots/{snapshot}.txt")].assert_eq(&shown);
}

#[test]
fn functions() {
    let item = "fn temperature(city: &str) -> Result<f64, ApiError> { fetch(city) }";
    for (kind, item) in [("sync", item.to_owned()), ("async", format!("async {item}"))] {
        check(kind, "max_failures = 3", &item);
        check(&format!("{kind}_timeout"), r#"timeout = "1s""#, &item);
        check(&format!("{kind}_fallback"), "fallback = 0.0", &item);
        check(
            &format!("{kind}_timeout_fallback"),
            r#"timeout = "1s", fallback = default_temp"#,
            &item,
        );
    }
}

#[test]
fn clients() {
    let block =
        "impl Client { #[circuit_breaker(fallback = 0)] fn count(&self) -> Reply { body } }";
    check("impl", "max_failures = 3", block);
    check("clone", r#"timeout = "1s", clone = self"#, "fn count(&self) -> Reply { self.ask() }");
    check("stream", "stream = true", "fn watch() -> impl Stream<Item = Reply> { events() }");
}

#[test]
fn sharing() {
    check("static", r#"name = "weather", reset = WAIT"#, "pub static WEATHER: Breaker;");
    check("shared", "breaker = WEATHER", "fn forecast() -> io::Result<()> { fetch() }");
}
