//! Lists every breaker that the attribute has declared, even before its first use.
//!
//! The linker makes the list. Other crates for this job write an `#[allow]` into the user's code,
//! which is an error where that lint is forbidden.

use crate::breaker::Declaration;
use crate::sync::{Mutex, lock};
use link_section::{TypedSection, section};

/// It is a function, because Rust 1.85 refuses a reference to a mutable static in a constant.
pub type Listed = fn() -> &'static Declaration;

/// The name has our version, so that two versions in one program never share the list.
#[section(typed)]
pub static BREAKERS_0_2: TypedSection<Listed>;

/// Adds a static `Declaration` to the linker's list.
#[doc(hidden)]
#[macro_export]
macro_rules! __list {
    ($declaration:ident) => {
        $crate::__private::in_section! {
            #[in_section($crate::__private::BREAKERS)]
            static __LISTED: $crate::__private::Listed = || &$declaration;
        }
    };
}

#[derive(Debug, Default)]
pub struct Declarations {
    /// If this crate is inside a Rust `dylib`, the linker's list ends at the edge of that library.
    /// A declaration outside it is added here at its first use.
    unlinked: Mutex<Vec<&'static Declaration>>,
}

impl Declarations {
    pub fn add(&self, declaration: &'static Declaration) {
        if !BREAKERS_0_2.iter().any(|linked| std::ptr::eq(linked(), declaration)) {
            lock(&self.unlinked).push(declaration);
        }
    }

    pub fn all(&self) -> Vec<&'static Declaration> {
        let linked = BREAKERS_0_2.iter().map(|linked| linked());
        linked.chain(lock(&self.unlinked).iter().copied()).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::breaker::{Breaker, Declaration, Name};
    use crate::registry;
    use breaker_options::Callers;

    #[test]
    fn a_declaration_that_the_linker_missed_is_listed_from_its_first_use() {
        static MISSED: Declaration = Declaration::new(Name::Given(|| "missed"), Callers::Any, &[]);
        assert!(registry::get("missed").is_err());
        assert!(Breaker::declared(&MISSED).call(|| Ok::<(), ()>(())).is_ok());
        assert_eq!(registry::get("missed").unwrap().snapshot().successes, 1);
    }
}
