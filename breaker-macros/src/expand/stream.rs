//! With `stream = true`, hands the call on to the stream that the body gives.

use super::error_text::describe;
use super::function::Expansion;
use proc_macro2::TokenStream;

impl Expansion<'_> {
    /// The statements that follow `let __finished = …;`. For a sync function that returns a bare
    /// stream, they follow `let __items = …;`.
    pub(super) fn finish_with_stream(&self) -> TokenStream {
        let (attribute, output) = (self.attribute, self.function.output_tokens());
        let opaque = self.function.opaque_stream();
        let item =
            opaque.as_ref().map_or_else(|| code!(_), |opaque| opaque.associated_type.clone());
        let mut layout = code!(at output => __returns.with_item::<#item>().layout());
        let has_classifier = attribute.classifiers().iter().any(|(_, field)| field.is_given());
        if has_classifier || attribute.into_error.is_given() {
            layout = code!(at output => __rt::one_error_type(#layout));
        }
        let (classified, timeout) = (self.classified(), self.timeout());
        let into_error = match attribute.into_error.value() {
            Some(convert) => {
                let convert = self.kept_option(convert);
                code!(at convert => __layout.errors_by(#convert))
            }
            None if attribute.timeout().is_given() => code!(at output => __layout.errors_by_from()),
            None => code!(at output => __layout.refusals_by_from()),
        };
        let wrap = match opaque {
            Some(opaque) if opaque.is_unpin => code!(__rt::Box::pin),
            Some(_) => code!(__rt::identity),
            None => code!(at output => __rt::rebox),
        };
        let (panic_guard, value) = if self.function.starts_stream_lazily(attribute) {
            (None, code!(at output => __layout.start(__call, __items, __options, #wrap)))
        } else {
            let (panic_guard, finished) = self.fail_on_panic();
            let describe = describe(&code!(__returns), self.function);
            (
                panic_guard,
                code!(at output => __layout.finish(#finished, #describe, __options, #wrap)),
            )
        };
        let describe = describe(&code!(__layout.items()), self.function);
        let restored = &self.arguments.restored;
        code! {
            let __layout = #layout;
            let __kind = __layout.items().kind();
            #panic_guard
            #restored
            let __options = #classified.for_stream(#timeout, #describe, #into_error);
            #value
        }
    }
}
