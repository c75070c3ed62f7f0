//! What the attribute makes of a spelling, where a wrong choice would compile and only cost more.

use crate::errors::Errors;
use crate::parse::{Body, Item};

#[test]
fn a_body_is_known_by_its_type_and_its_last_expression() {
    let kind = |item: &str| {
        let parsed = Item::parse(item.parse().unwrap(), &mut Errors::default());
        let Some(Item::Function(function)) = parsed else { panic!("{item} is no function") };
        match function.body {
            Body::Sync | Body::Async => "value",
            Body::AsyncTrait(_) => "async-trait",
            Body::ReturnsFuture(_) => "future",
        }
    };
    for (item, expected) in [
        ("fn f<'async_trait>() -> Pin<Box<dyn Future>> { Box::pin(async {}) }", "async-trait"),
        ("fn f<'a>() -> Pin<Box<dyn Future>> { Box::pin(async {}) }", "future"),
        ("fn f() -> Alias { async {}.boxed() }", "future"),
        ("fn f() -> Alias { async {}.boxed_local() }", "future"),
        ("fn f() -> Alias { body.boxed() }", "value"),
        ("fn f() -> Alias { async { body.boxed() }.wait() }", "value"),
    ] {
        assert_eq!(kind(item), expected, "{item}");
    }
}

#[test]
fn a_breaker_is_only_borrowed_where_the_body_cannot_touch_it() {
    for (breaker, item, expected) in [
        ("SHARED", "fn f(&mut self, a: A) {}", true),
        ("self.inner.breaker", "fn f(&self) {}", true),
        ("self.breaker", "fn f(&mut self) {}", false),
        ("breaker()", "fn f() {}", false),
    ] {
        let expansion = super::rewrite(&format!("breaker = {breaker}"), item).to_string();
        assert_eq!(expansion.contains("borrowed_call"), expected, "{breaker} on {item}");
    }
}

#[test]
fn a_body_or_item_in_a_fragment_s_invisible_brackets_is_looked_into() {
    let fragment = |tokens| proc_macro2::Group::new(proc_macro2::Delimiter::None, tokens);
    let body = fragment(code!({ async {}.boxed() }));
    let item = fragment(code!(fn f() -> Alias #body));
    let parsed = Item::parse(code!(#item), &mut Errors::default());
    let Some(Item::Function(function)) = parsed else { panic!("no function was found") };
    assert!(matches!(function.body, Body::ReturnsFuture(_)));
}
