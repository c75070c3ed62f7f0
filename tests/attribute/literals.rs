//! Where `self` is renamed, every piece of text stays as it was.
#![allow(clippy::literal_string_with_formatting_args, clippy::redundant_closure_call)]
#![allow(clippy::unnecessary_trailing_comma, clippy::write_literal)]

use crate::{Reply, down};
use breaker_runtime::circuit_breaker;
use std::fmt::Write;
use std::sync::Arc;

#[derive(Clone, Debug)]
struct Account {
    id: u8,
}

macro_rules! unchanged {
    ($($text:tt)*) => { String::from($($text)*) };
}

/// The same body under each shape that renames `self`.
macro_rules! renamed {
    ($this:ident $body:block) => {
        impl Account {
            fn plain(&$this) -> Reply<Vec<String>> $body
            #[circuit_breaker(timeout = "1h", clone = $this)]
            fn cloned(&$this) -> Reply<Vec<String>> $body
            #[circuit_breaker(timeout = "1h")]
            fn counted($this: &Arc<Self>) -> Reply<Vec<String>> $body
            #[circuit_breaker(fallback = Vec::new)]
            fn exclusive(&mut $this) -> Reply<Vec<String>> { std::hint::black_box(&mut *$this); $body }
            #[circuit_breaker(fallback = (|| -> Reply<_> { $body })())]
            fn in_fallback($this) -> Reply<Vec<String>> { down() }
        }
    };
}

renamed!(self {
    let mut written = String::new();
    write!(written, "{self:?} {}", "{self}",).unwrap();
    assert_eq!(self.id.to_string() + "{self}", "1{self}", "{self:?}");
    Ok(vec![
        written,
        format!("GET {}", "/u/{self}".replace("{self}", &self.id.to_string())),
        format!(r#"{{self}} "{self:?}""#),
        format!("{self}", self = self.id),
        anyhow::anyhow!("{self:?}").to_string(),
        format!("^self$ {{self}} {}", self.id),
        unchanged!("{self:?}"),
        concat!("{self}", stringify!(self.id)).into(),
        matches!("{__self}", "{self}").to_string(),
    ])
});

#[test]
fn no_literal_changes() {
    let mut account = Account { id: 1 };
    let expected = account.plain();
    assert_eq!(account.cloned(), expected);
    assert_eq!(Arc::new(account.clone()).counted(), expected);
    assert_eq!(account.exclusive(), expected);
    assert_eq!(account.in_fallback(), expected);
}

impl Account {
    #[circuit_breaker(timeout = "1h", clone = self)]
    fn log(&self) -> Reply<()> {
        tracing::info!(self.id, template = "{self}", "at {self:?}");
        tracing::info!(target: "{self}", ?self, self.next = self.id + 1, "{}", self.id);
        let span = tracing::info_span!("{self}", self.id);
        assert_eq!(span.metadata().unwrap().fields().to_string(), "{self.id}");
        Ok(())
    }
}

#[test]
fn a_log_line_keeps_its_field_names_and_its_message() {
    #[derive(Clone, Default)]
    struct Lines(Arc<std::sync::Mutex<Vec<u8>>>);
    impl std::io::Write for Lines {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let lines = Lines::default();
    let writer = lines.clone();
    let subscriber = tracing_subscriber::fmt()
        .without_time()
        .with_level(false)
        .with_writer(move || writer.clone());
    tracing::subscriber::with_default(subscriber.finish(), || Account { id: 1 }.log()).unwrap();
    assert_eq!(
        String::from_utf8(lines.0.lock().unwrap().clone()).unwrap(),
        "attribute::literals: at Account { id: 1 } self.id=1 template=\"{self}\"\n\
         {self}: 1 self=Account { id: 1 } self.next=2\n"
    );
}
