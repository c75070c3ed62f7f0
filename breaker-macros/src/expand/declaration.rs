//! The static that holds a breaker, and the call that goes through it.

use crate::parse::{Attribute, Body, Function, Given, Passing, SharedStatic, bare};
use crate::tokens::contains;
use breaker_options::{Callers, Setting, Value};
use proc_macro2::{Ident, Literal, Span, TokenStream, TokenTree};
use syn::Expr;
use syn::spanned::Spanned;

/// `static WEATHER: Breaker;` becomes `static WEATHER: Breaker = breaker(declare!(…));`.
///
/// After a mistake it gets the default settings, so that its users still compile.
pub fn shared_static(attribute: &Attribute, item: &SharedStatic, is_valid: bool) -> TokenStream {
    let SharedStatic { head, static_token, ident, ty } = item;
    let name = attribute.code("name").filter(|_| is_valid);
    let declaration =
        declaration(if is_valid { &attribute.settings } else { &[] }, Callers::Any, name, ident);
    let runtime = &attribute.runtime;
    let value = code!(at ty => { use #runtime::__private as __rt; __rt::breaker(#declaration) });
    quote::quote_spanned!(ident.span()=> #head #static_token #ident: #ty = #value;)
}

/// Binds `__call`, and `__timeout` if there is one.
pub fn call(attribute: &Attribute, function: &Function) -> TokenStream {
    let (borrowed, key, timeout) =
        (attribute.code("breaker"), attribute.code("key"), attribute.setting(Setting::Timeout));
    // A literal timeout lives in the declaration, where overrides can reach it.
    let declared = (borrowed.is_none() || matches!(timeout, Some(Given::Literal(_)))).then(|| {
        let declaration =
            declaration(&attribute.settings, attribute.callers(), None, &function.signature.ident);
        code!(let __declared = #declaration;)
    });
    let timeout = timeout.map(|timeout| match timeout {
        Given::Literal(_) => code!(let __timeout = __declared.timeout();),
        Given::Expression(length) => code!(let __timeout: __rt::Duration = #length;),
    });
    let breaker = borrowed.map_or_else(
        || code!(&__rt::breaker(__declared)),
        |breaker| code!(at breaker => &(#breaker)),
    );
    let call = match key {
        Some(key) => code!(at key => __rt::keyed_call(#breaker, &(#key))),
        None if borrowed.is_some_and(|breaker| can_stay_borrowed(breaker, function)) => {
            code!(__rt::borrowed_call(#breaker))
        }
        None if borrowed.is_some() => code!(__rt::owned_call(#breaker)),
        None => code!(__rt::call(__declared)),
    };
    code!(#declared #timeout let __call = #call;)
}

/// Whether the breaker is a place that outlasts the call, and that the body cannot move or change.
fn can_stay_borrowed(breaker: &Expr, function: &Function) -> bool {
    match bare(breaker) {
        _ if matches!(function.body, Body::ReturnsFuture(_)) => false,
        Expr::Field(field) => can_stay_borrowed(&field.base, function),
        Expr::Path(root) => function.params.iter().all(|param| {
            param.passing == Passing::Shared
                || !param.names().iter().any(|name| root.path.is_ident(*name))
        }),
        _ => false,
    }
}

/// A block that gives `&'static Declaration`.
fn declaration(
    settings: &[(Setting, Given)],
    callers: Callers,
    name: Option<&Expr>,
    item: &Ident,
) -> TokenStream {
    let kept: Vec<&(Setting, Given)> = settings
        .iter()
        .filter(|entry| !matches!(entry, (Setting::Timeout, Given::Expression(_))))
        .collect();
    let with = kept.iter().map(|(setting, given)| {
        let (variant, value) = (variant(*setting), value(*setting, given));
        code!(.with(#variant, #value))
    });
    let mut options = code!(__rt::Options::NONE #(#with)*);
    let checks = constant_checks(&kept);
    let mut checked = TokenStream::new();
    if !checks.is_empty() {
        checked = code!(const __OPTIONS: __rt::Options = #options; #checks);
        options = code!(__OPTIONS);
    }
    let (callers, is_named) =
        (Ident::new(&format!("{callers:?}"), Span::call_site()), name.is_some());
    let placement =
        code!(__rt::Placement { callers: __rt::Callers::#callers, is_named: #is_named });
    let name = name.map_or_else(|| code!(__rt::type_name_of_val(&|| ())), |name| code!(#name));
    let new = code!(at item => __rt::Declaration::new(#placement, || #name, #options));
    let declared = code!(__rt::declare!(#new));
    if checks.is_empty() { declared } else { code!({ #checked #declared }) }
}

/// Has the compiler apply the rules to each constant expression, and to the option that is charged
/// with a rule between the two.
fn constant_checks(settings: &[&(Setting, Given)]) -> TokenStream {
    let expression = |wanted: Setting| {
        settings
            .iter()
            .find(|(setting, _)| *setting == wanted)
            .and_then(|(_, given)| given.expression())
    };
    let check = |setting: Setting| {
        let culprit = expression(setting).or_else(|| match setting {
            Setting::MinCalls => expression(Setting::Window),
            Setting::MaxReset => expression(Setting::Reset),
            _ => None,
        })?;
        let variant = variant(setting);
        // The user's own span, or the error would be laid at the whole attribute.
        let require = quote::quote_spanned!(culprit.span()=> __OPTIONS.require(#variant));
        Some(code!(const _: () = #require;))
    };
    settings.iter().filter_map(|(setting, _)| check(*setting)).collect()
}

fn variant(setting: Setting) -> TokenStream {
    let name = Ident::new(&format!("{setting:?}"), Span::call_site());
    code!(__rt::Setting::#name)
}

fn value(setting: Setting, given: &Given) -> TokenStream {
    match given {
        Given::Literal(Value::Count(count)) => {
            let count = Literal::i128_unsuffixed(*count);
            code!(__rt::Value::Count(#count))
        }
        Given::Literal(Value::Time(time)) => {
            let (seconds, nanos) = (
                Literal::u64_unsuffixed(time.as_secs()),
                Literal::u32_unsuffixed(time.subsec_nanos()),
            );
            code!(__rt::Value::Time(__rt::Duration::new(#seconds, #nanos)))
        }
        Given::Literal(Value::Fraction(share)) => code!(__rt::Value::Fraction(#share)),
        Given::Literal(Value::Switch(on)) => code!(__rt::Value::Switch(#on)),
        Given::Expression(time) if setting.is_duration() => code!(__rt::Value::Time(#time)),
        Given::Expression(size) if setting == Setting::Window && has_own_type(size) => {
            quote::quote_spanned!(size.span()=> __rt::window(#size).value())
        }
        Given::Expression(count) => {
            let checked = quote::quote_spanned!(count.span()=> __rt::count(#count));
            code!(__rt::Value::Count(#checked as i128))
        }
    }
}

/// `10 * 10` has no type until it is cast, so no method can be picked by it.
fn has_own_type(expression: &Expr) -> bool {
    contains(expression, &|tree: &TokenTree, after: &[TokenTree]| {
        let is_called = matches!(after.first(), Some(TokenTree::Group(group))
            if group.delimiter() == proc_macro2::Delimiter::Parenthesis);
        matches!(tree, TokenTree::Ident(name)
            if is_called || name.to_string().starts_with(char::is_uppercase))
    })
}
