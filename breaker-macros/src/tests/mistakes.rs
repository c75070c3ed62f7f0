//! The edges of each rule. `tests/ui` shows how the errors look.

const FUNCTION: &str = "fn f(city: String) -> Result<u8, E> { body }";
const STATIC: &str = "static S: Breaker;";

/// Each case gives exactly the errors whose messages hold these pieces.
#[track_caller]
fn check(cases: &[(&str, &str, &[&str])]) {
    for (options, item, expected) in cases {
        let errors = super::errors(super::rewrite(options, item));
        let agree = errors.len() == expected.len()
            && errors.iter().zip(*expected).all(|(error, piece)| error.contains(piece));
        assert!(
            agree,
            "#[circuit_breaker({options})] {item}\nexpected {expected:?}\nfound {errors:?}"
        );
    }
}

#[test]
fn the_list_recovers_after_each_mistake() {
    check(&[
        ("probes = 1,", FUNCTION, &[]),
        ("probes = 1,, reset = 5", FUNCTION, &["expected an option", "no unit"]),
        ("3 4, reset = 5", FUNCTION, &["expected an option", "no unit"]),
        ("probes: 3, reset", FUNCTION, &["`probes` is not followed", "`reset` is not followed"]),
        ("probes = 1 2,", FUNCTION, &["is not followed"]),
        ("probes = 1 a", FUNCTION, &["is not followed"]),
        ("falback = |a, b, c| 0, max-keys = 1", FUNCTION, &["mean `fallback`", "mean `max_keys`"]),
        ("probes-3", FUNCTION, &["`probes` is not followed"]),
        ("prbes = 1, probes = 2", FUNCTION, &["did you mean"]),
        ("r#key = city", FUNCTION, &[]),
        ("key", FUNCTION, &["`key = host`"]),
        ("nme = 1", FUNCTION, &["did you mean"]),
    ]);
}

#[test]
fn values_are_judged_by_their_option() {
    check(&[
        ("probes = 3u8, max_failures = (0x10), max_concurrent = \"3\"", FUNCTION, &[]),
        ("probes = 3x", FUNCTION, &["takes no unit"]),
        ("reset = 5us", FUNCTION, &["needs quotes"]),
        ("reset = 1.5s", FUNCTION, &["`reset = \"1.5s\"`"]),
        ("failure_rate = \"1%\", window = 30s", FUNCTION, &["needs quotes"]),
        ("jitter = SHARE", FUNCTION, &["takes a literal"]),
        ("name = \"a\", fleet = ON", STATIC, &["takes a literal"]),
        ("name = \" \"", STATIC, &["blank"]),
        ("name = NAME", STATIC, &[]),
        ("crate = ::renamed", FUNCTION, &[]),
        ("crate = <A as B>::c", FUNCTION, &["takes a path"]),
        ("key = 3", FUNCTION, &["name an argument"]),
        ("key = \"a b\"", FUNCTION, &["name an argument"]),
        ("key = |city| city", FUNCTION, &["not a closure"]),
    ]);
}

#[test]
fn one_mistake_blames_no_other_option() {
    check(&[
        ("failure_rate = 50, window = 10", FUNCTION, &["no % sign"]),
        ("failure_rate = \"1%\", window = 0, min_calls = 500", FUNCTION, &["`window` must"]),
        ("reset = 5, max_reset = \"1ms\"", FUNCTION, &["no unit"]),
        ("max_reset = CAP, reset = \"7d\", probes = N", FUNCTION, &[]),
        ("breaker = B, window = 10", FUNCTION, &["beside `breaker`"]),
        ("name = \"a\", fleet = true", FUNCTION, &[]),
        ("fleet = true", FUNCTION, &["add `name"]),
        ("clone = 1, timeout = T", "fn f(&self) {}", &["names of arguments"]),
        ("fleet = true", STATIC, &["add `name"]),
        ("fleet = false", STATIC, &[]),
        ("window = 10", STATIC, &["without `failure_rate`"]),
        ("", "static mut S: Breaker;", &["no `mut`"]),
    ]);
}

#[test]
fn a_name_is_an_argument_only_where_it_is_a_variable() {
    let is_not = [
        "f!(a.city, a::city, city::A, city!(), A { city: 1 }, 'city)",
        "|city| f!(city)",
        "{ let city = 1; city }",
        "match a { A(city) if city => city }",
        "if let A(city) = a { city }",
        "for city in a { city }",
        "while let A(city) = a { city }",
        "a.city",
        "a::city",
        "city::A",
        "city!()",
        "A { city: 1 }",
        "f(\"{city}\")",
        "f!(\"{{city}}\")",
        "'city: { 1 }",
        "if !(\"{city}\") {}",
    ];
    let is = [
        "f!((city))",
        "f!(..city)",
        "f!(a: city)",
        "f!(city != a)",
        "f(|city| 1, city)",
        "{ let city = city; }",
        "f({ let city = 1; }, city)",
        "match a { A(city) => 1, _ => city }",
        "match a { A if city => 1 }",
        "if let A(city) = city {}",
        "if let A(city) = a {} else { city }",
        "if a { city }",
        "for city in city {}",
        "for a in b { city }",
        "f(city, a, f!())",
        "city",
        "..city",
        "A { a: city }",
        "f(r#city)",
        "f!(\"{city}\")",
        "f!(\"{city:?}\")",
        "f!(\"{:city$}\")",
        "city != a",
    ];
    for code in is_not {
        check(&[(&format!("probes = {code}"), FUNCTION, &[])]);
    }
    for code in is {
        check(&[(&format!("probes = {code}"), FUNCTION, &["must be a constant"])]);
    }
    for pattern in
        ["(city)", "&city", "[city]", "all @ A(city)", "(A(city) | B(city))", "A { city }"]
    {
        check(&[("probes = city", &format!("fn f({pattern}: T) {{}}"), &["must be a constant"])]);
    }
}

#[test]
fn a_sync_timeout_refuses_what_it_cannot_copy() {
    for ty in [
        "&mut u8",
        "Option<&mut u8>",
        "(&str, u8)",
        "[&str; 1]",
        "Cow<'_, str>",
        "Vec<&str>",
        "&&str",
        "impl Fn() + '_",
    ] {
        check(&[("timeout = T", &format!("fn f(a: {ty}) {{}}"), &["cannot borrow this"])]);
    }
    for parameter in [
        "a: (&str)",
        "a: &'static mut u8",
        "a: Cow<'static, str>",
        "a: impl Fn(&str) + 'static",
        "self",
        "&'static self",
        "self: Arc<Self>",
    ] {
        check(&[("timeout = T", &format!("fn f({parameter}) {{}}"), &[])]);
    }
    for receiver in ["&mut self", "self: Rc<Self>", "self: &mut Arc<Self>", "self: Pin<&Self>"] {
        check(&[("timeout = T", &format!("fn f({receiver}) {{}}"), &["cannot have this `self`"])]);
    }
}

#[test]
fn options_cannot_use_what_may_still_be_borrowed() {
    let cases: [(&str, &[&str]); 11] = [
        ("fn f(a: &mut A) -> &u8 {}", &["still borrow"]),
        ("fn f(a: &mut A) -> B<'_> {}", &["still borrow"]),
        ("fn f(self, a: &'_ mut A) -> &u8 {}", &["still borrow"]),
        ("fn f<'a>(a: &'a mut A) -> B<'a> {}", &["still borrow"]),
        ("fn f(a: Pin<&'outer mut A>) {}", &["still borrow"]),
        ("fn f(a: &mut A) -> impl Future {}", &["still borrow"]),
        ("fn f(&self, a: &mut A) -> &u8 {}", &[]),
        ("fn f<'a, 'b>(a: &'a mut A, b: &'b B) -> &'b u8 {}", &[]),
        ("fn f(a: &'_ mut A) -> &'static u8 {}", &[]),
        ("fn f<'a>(a: &'a mut A) {}", &[]),
        ("fn f(a: &A) -> &u8 {}", &[]),
    ];
    for (item, expected) in cases {
        check(&[("fallback = a.spare()", item, expected)]);
    }
    check(&[("", "#[track_caller] async fn f() {}", &[])]);
}
