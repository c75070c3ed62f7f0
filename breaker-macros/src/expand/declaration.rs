//! The static that holds a breaker, and the call that goes through it.

use super::locals::Locals;
use crate::parse::{
    Attribute, Body, Function, ImplBlock, Passing, SettingValue, SharedStatic, strip_parens,
};
use crate::tokens::contains;
use breaker_options::{Callers, Setting, Value};
use proc_macro2::{Delimiter, Ident, Literal, Span, TokenStream, TokenTree};
use quote::{format_ident, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

/// Gives `static WEATHER: Breaker;` its value.
///
/// After a mistake it gets the default settings, so that its users still compile.
pub fn shared_static(attribute: &Attribute, item: &SharedStatic, is_valid: bool) -> TokenStream {
    let SharedStatic { head, static_token, ident, ty } = item;
    let (runtime, defaults) = (attribute.runtime(), Attribute::default());
    let declaration = own_static(if is_valid { attribute } else { &defaults }, Callers::Any, ident);
    let value =
        code!(at ty => { use #runtime::__private as __rt; #declaration __rt::breaker(&__BREAKER) });
    quote_spanned!(ident.span()=> #head #static_token #ident: #ty = #value;)
}

pub fn of_function(attribute: &Attribute, function: &Function) -> Option<TokenStream> {
    let callers = attribute.callers();
    is_needed(attribute, callers).then(|| own_static(attribute, callers, &function.signature.ident))
}

pub fn of_impl(attribute: &Attribute, block: &ImplBlock, name: &Ident) -> Option<TokenStream> {
    let (callers, runtime) = (block.callers(attribute), attribute.runtime());
    let mut marker = block.type_name.clone();
    marker.set_span(Span::mixed_site());
    // The marker has a block of its own, because a setting may name the real type.
    let path = code!({ enum #marker {} __rt::type_name::<#marker> });
    let value = declaration(attribute, callers, &path, &block.type_name);
    is_needed(attribute, callers).then(|| {
        code! {
            static #name: #runtime::__private::Declaration = {
                use #runtime::__private as __rt;
                __rt::list!(#name);
                #value
            };
        }
    })
}

/// An item that uses another's breaker still needs a static for a literal `timeout`.
fn is_needed(attribute: &Attribute, callers: Callers) -> bool {
    callers != Callers::TimeoutOnly || attribute.declared_settings().next().is_some()
}

/// Declares `__BREAKER`, and lists it in the registry.
fn own_static(attribute: &Attribute, callers: Callers, item: &Ident) -> TokenStream {
    let value = declaration(attribute, callers, &code!(__rt::type_name::<__Here>), item);
    let marker = (!attribute.name.is_given()).then(|| {
        code!(
            enum __Here {}
        )
    });
    code! {
        #marker
        static __BREAKER: __rt::Declaration = #value;
        __rt::list!(__BREAKER);
    }
}

/// Without a `name`, the breaker is named by the function `path`, which gives the path of an
/// empty type. Lookup errors give the location of `item`.
fn declaration(
    attribute: &Attribute,
    callers: Callers,
    path: &TokenStream,
    item: &Ident,
) -> TokenStream {
    let settings = attribute.declared_settings().map(|(setting, given)| {
        let (variant, value) = (variant(setting), value(setting, given));
        code!((#variant, #value))
    });
    let settings = code!(&[#(#settings),*]);
    let name = match attribute.name.value() {
        Some(name) => code!(__rt::Name::Given(|| #name)),
        None => code!(__rt::Name::Path(#path)),
    };
    let callers = format_ident!("{}", format!("{callers:?}"));
    let new = |settings| code!(at item => __rt::Declaration::new(#name, __rt::Callers::#callers, #settings));
    let checks = constant_checks(attribute);
    if checks.is_empty() {
        return new(settings);
    }
    let new = new(code!(__SETTINGS));
    code!({ const __SETTINGS: &[(__rt::Setting, __rt::Value)] = #settings; #checks #new })
}

/// Binds `__call`, and `__timeout` if there is one.
pub fn bind_call(attribute: &Attribute, function: &Function, locals: &mut Locals) -> TokenStream {
    let (own, always) = (Ident::new("__BREAKER", Span::mixed_site()), TokenStream::new());
    let declared = attribute.block_static.as_ref().unwrap_or(&own);
    let timeout = attribute.timeout().value().map(|timeout| {
        let length = match timeout {
            SettingValue::Expression(length) => {
                code!(at length => __rt::timeout(#length))
            }
            _ if attribute.timeout().is_inherited => code!(#declared.timeout()),
            _ => code!(#own.timeout()),
        };
        locals.bind(&always, code!(__timeout), length)
    });
    let keyed_call = |breaker: &TokenStream, key: &Expr| {
        code!(at key => __rt::keyed_call(#breaker, match &(#key) {
            __key => __rt::Dispatch::of(__key).key(__key),
        }))
    };
    let call = match (attribute.breaker.value(), attribute.key.value()) {
        (None, None) => code!(__rt::call(&#declared)),
        (None, Some(key)) => keyed_call(&code!(at key => &__rt::breaker(&#declared)), key),
        (Some(breaker), key) => {
            let borrowed = code!(at breaker => &(#breaker));
            match key {
                Some(key) => keyed_call(&borrowed, key),
                None if !attribute.is_stream() && can_stay_borrowed(breaker, function) => {
                    code!(__rt::borrowed_call(#borrowed))
                }
                None => code!(__rt::owned_call(#borrowed)),
            }
        }
    };
    let call = locals.bind(&always, code!(__call), call);
    code!(#timeout #call)
}

/// Whether the breaker is a place that outlasts the call, and that the body cannot move or change.
fn can_stay_borrowed(breaker: &Expr, function: &Function) -> bool {
    match strip_parens(breaker) {
        _ if matches!(function.body, Body::ReturnsFuture { .. }) => false,
        Expr::Field(field) => can_stay_borrowed(&field.base, function),
        Expr::Path(root) => function.params.iter().all(|param| {
            param.passing == Passing::Shared
                || !param.names().iter().any(|name| root.path.is_ident(*name))
        }),
        _ => false,
    }
}

/// Has the compiler check the settings whose values the macro cannot know.
///
/// A literal is checked too if its rule depends on an expression. With `min_calls = 50` and
/// `window = SIZE`, the rule belongs to `min_calls`, and the error points at `SIZE`.
fn constant_checks(attribute: &Attribute) -> TokenStream {
    let expression = |setting| attribute.setting(setting).value()?.expression();
    let check = |setting: Setting| {
        let culprit = expression(setting).or_else(|| match setting {
            Setting::MinCalls => expression(Setting::Window),
            Setting::MaxReset => expression(Setting::Reset),
            _ => None,
        })?;
        let variant = variant(setting);
        // With a generated span, the error would point at the whole attribute.
        let require = quote_spanned!(culprit.span()=> __rt::require(__SETTINGS, #variant));
        Some(code!(const _: () = #require;))
    };
    attribute.declared_settings().filter_map(|(setting, _)| check(setting)).collect()
}

fn variant(setting: Setting) -> TokenStream {
    let name = format_ident!("{}", format!("{setting:?}"));
    code!(__rt::Setting::#name)
}

fn value(setting: Setting, given: &SettingValue) -> TokenStream {
    match given {
        SettingValue::Literal(Value::Count(count)) => {
            let count = Literal::i128_unsuffixed(*count);
            code!(__rt::Value::Count(#count))
        }
        SettingValue::Literal(Value::Time(time)) => {
            let nanos = Literal::u128_unsuffixed(time.as_nanos());
            code!(__rt::nanos(#nanos))
        }
        SettingValue::Literal(Value::Fraction(share)) => code!(__rt::Value::Fraction(#share)),
        SettingValue::Literal(Value::Switch(on)) => code!(__rt::Value::Switch(#on)),
        SettingValue::Expression(time) if setting.is_duration() => code!(__rt::Value::Time(#time)),
        SettingValue::Expression(size) if setting == Setting::Window && has_own_type(size) => {
            quote_spanned!(size.span()=> __rt::window(#size).value())
        }
        SettingValue::Expression(count) => {
            let checked = quote_spanned!(count.span()=> __rt::count(#count));
            code!(__rt::Value::Count(#checked as i128))
        }
    }
}

/// Whether the expression names a constant or calls a function. One such as `10 * 10` has no type
/// until it is cast, so no method can be called on it.
fn has_own_type(expression: &Expr) -> bool {
    contains(expression, &|tree, after| {
        let is_called = matches!(after.first(), Some(TokenTree::Group(group))
            if group.delimiter() == Delimiter::Parenthesis);
        matches!(tree, TokenTree::Ident(name)
            if is_called || name.to_string().starts_with(char::is_uppercase))
    })
}
