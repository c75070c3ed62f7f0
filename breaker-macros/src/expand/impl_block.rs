//! Declares the breaker of an `impl` block, and passes the block's options to each marked method.
//!
//! ```text
//! #[circuit_breaker(max_failures = 3, timeout = "1s")]
//! impl Client {
//!     #[circuit_breaker(fallback = 0)]
//!     async fn count(&self) -> …
//! }
//! ```
//! becomes
//! ```text
//! static __BREAKER_1A2B: Declaration = …;
//! impl Client {
//!     #[circuit_breaker(@__BREAKER_1A2B(max_failures = 3, timeout = "1s") fallback = 0)]
//!     async fn count(&self) -> …
//! }
//! ```
//! The marks expand later, so other attributes on the block, such as async-trait, run first.

use super::declaration;
use crate::parse::{Attribute, ImplBlock, Member};
use crate::tokens::braced;
use proc_macro2::{Ident, Span, TokenStream};
use std::hash::{DefaultHasher, Hash, Hasher};

/// After a mistake the marks are removed, so that they add no errors of their own.
pub fn impl_block(attribute: &Attribute, block: &ImplBlock, is_valid: bool) -> TokenStream {
    let (name, block_options) = (static_name(block), &attribute.tokens);
    let members = block.members.iter().map(|member| match member {
        Member::Tokens(tokens) => tokens.clone(),
        Member::Mark(_) if !is_valid => TokenStream::new(),
        Member::Mark(mark) => {
            let (path, own, conditions) = (&mark.path, &mark.options.tokens, &mark.conditions);
            // The user's span makes errors point at the mark.
            let span = syn::spanned::Spanned::span(path);
            let meta = quote::quote_spanned!(span=> #path(@#name(#block_options) #own));
            if conditions.is_empty() {
                quote::quote_spanned!(span=> #[#meta])
            } else {
                quote::quote_spanned!(span=> #[cfg_attr(all(#(#conditions),*), #meta)])
            }
        }
    });
    let ImplBlock { attrs, header, .. } = block;
    let members = braced(block.brace_span, members.collect());
    let declaration = is_valid.then(|| declaration::of_impl(attribute, block, &name));
    code!(#declaration #(#attrs)* #header #members)
}

/// A name that no other block in the module has. Two blocks with the same header cannot have a
/// method of the same name.
fn static_name(block: &ImplBlock) -> Ident {
    let mut hasher = DefaultHasher::new();
    block.header.to_string().hash(&mut hasher);
    for signature in block.marks().filter_map(|mark| mark.signature.as_ref()) {
        signature.ident.hash(&mut hasher);
    }
    Ident::new(&format!("__BREAKER_{:X}", hasher.finish()), Span::mixed_site())
}
