//! The `#[circuit_breaker]` attribute. Depend on `breaker-runtime`, which re-exports it.
//!
//! It works in three steps. `parse` turns tokens into a model, `validate` reports the mistakes in
//! it, and `expand` writes code that calls the runtime.

#[macro_use]
mod tokens;

mod errors;
mod expand;
mod parse;
#[cfg(test)]
mod tests;
mod validate;

use errors::Errors;
use parse::{Attribute, Item};
use proc_macro2::TokenStream;

#[doc = include_str!("attribute.md")]
#[proc_macro_attribute]
pub fn circuit_breaker(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    rewrite(options.into(), item.into()).into()
}

/// After a mistake the item is still emitted, so that its callers and the editor keep working.
fn rewrite(options: TokenStream, original: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let attribute = Attribute::parse(options, &mut errors);
    let item = match Item::parse(original.clone(), &attribute, &mut errors) {
        Some(Item::Static(shared)) => {
            validate::shared_static(&attribute, &mut errors);
            expand::shared_static(&attribute, &shared, errors.is_empty())
        }
        Some(Item::Impl(block)) => {
            validate::impl_block(&attribute, &block, &mut errors);
            expand::impl_block(&attribute, &block, errors.is_empty())
        }
        Some(Item::Function(function)) => {
            validate::function(&attribute, &function, &mut errors);
            if errors.is_empty() { expand::function(&attribute, *function) } else { original }
        }
        None => original,
    };
    errors.before(item)
}
