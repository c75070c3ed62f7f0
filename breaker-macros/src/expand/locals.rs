//! The variables that are set before the body and used after it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;

/// An async function keeps space for a variable that was ever borrowed until its scope ends, even
/// after a move. So where options look at an owned argument, the preparation runs in an inner
/// block, and the variables that outlast that block are declared before it.
#[derive(Clone, Default)]
pub struct Locals {
    /// It is `None` if there is no inner block.
    declarations: Option<TokenStream>,
    count: usize,
}

impl Locals {
    pub fn outside_a_block() -> Self {
        Self { declarations: Some(TokenStream::new()), count: 0 }
    }

    pub fn declarations(&self) -> Option<&TokenStream> {
        self.declarations.as_ref()
    }

    /// A name that no other variable has.
    pub fn fresh(&mut self, stem: &str) -> Ident {
        self.count += 1;
        Ident::new(&format!("{stem}{}", self.count - 1), Span::mixed_site())
    }

    /// The statement that sets `name`, which exists only under the attributes in `cfg`.
    pub fn bind(
        &mut self,
        cfg: &TokenStream,
        name: impl ToTokens,
        value: impl ToTokens,
    ) -> TokenStream {
        let Some(declarations) = &mut self.declarations else {
            return code!(#cfg let #name = #value;);
        };
        declarations.extend(code!(#cfg let #name;));
        if cfg.is_empty() { code!(#name = #value;) } else { code!(#cfg { #name = #value; }) }
    }
}
