//! Tests of the macro's output as tokens. `tests/attribute` in the workspace runs that output.

mod expansions;
mod generated;
mod mistakes;

use proc_macro2::TokenStream;

fn rewrite(options: &str, item: &str) -> TokenStream {
    crate::rewrite(options.parse().unwrap(), item.parse().unwrap())
}

/// The messages of the `compile_error!`s at the start of the output.
fn errors(output: TokenStream) -> Vec<String> {
    let file: syn::File = syn::parse2(output).expect("the output parses");
    let message = |item: syn::Item| match item {
        syn::Item::Macro(call) => Some(call.mac.parse_body::<syn::LitStr>().unwrap().value()),
        _ => None,
    };
    file.items.into_iter().map_while(message).collect()
}
