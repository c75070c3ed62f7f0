//! Lists every breaker that the attribute has declared, even before its first use.
//!
//! The linker makes the list, so no code runs before `main`.
//!
//! Two other crates for this job do not fit. `inventory` allows one of rustc's lints in the user's
//! code, which is an error where that lint is forbidden. `link-section` names its section after a
//! file's path, which differs between workspaces, and then leaves the list empty.

use crate::breaker::Declaration;
use crate::sync::{Mutex, lock};

/// The name has our version, so that two versions in one program never share the list.
#[linkme::distributed_slice]
pub static BREAKERS_0_2: [&Declaration];

/// Adds a static `Declaration` to the linker's list.
#[doc(hidden)]
#[macro_export]
macro_rules! __list {
    ($declaration:ident) => {
        #[$crate::__private::linkme::distributed_slice($crate::__private::BREAKERS)]
        #[linkme(crate = $crate::__private::linkme)]
        static __LISTED: &$crate::__private::Declaration = &$declaration;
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
        if !BREAKERS_0_2.iter().any(|linked| std::ptr::eq(*linked, declaration)) {
            lock(&self.unlinked).push(declaration);
        }
    }

    pub fn all(&self) -> Vec<&'static Declaration> {
        BREAKERS_0_2.iter().chain(lock(&self.unlinked).iter()).copied().collect()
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
