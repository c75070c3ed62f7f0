//! Turns tokens into a model. Each part keeps its tokens, so that errors can point at them.

mod attribute;
mod body;
mod exits;
mod function;
mod impl_block;
mod item;
mod list;
mod opaque;
mod outlives;
mod params;
mod types;
mod values;
mod variables;

pub use attribute::{Attribute, Fallback, Field};
pub use body::{Body, FutureType};
pub use exits::Unboxed;
pub use function::Function;
pub use impl_block::{ImplBlock, Member, is_unmarked};
pub use item::{Item, SharedStatic};
pub use opaque::Opaque;
pub use params::{Param, Passing, bindings};
pub use types::{
    borrows, has_lifetime, infer_impl_trait, names_type_parameter, optional_reference,
    strip_type_parens, trait_name,
};
pub use values::{SettingValue, is_constant_name, strip_parens, to_compact_string};
pub use variables::uses_variable;
