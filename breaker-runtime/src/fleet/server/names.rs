//! What things are called on the server. Each free text follows its length or comes last, so no
//! two circuits share a name, whatever their characters.

use smol_str::SmolStr;

/// Above the longest text that a key is cut down to.
const MAX_KEY_BYTES: usize = 512;

/// A circuit, as every replica knows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CircuitId {
    pub name: SmolStr,
    pub key: Option<SmolStr>,
}

#[derive(Clone, Debug)]
pub struct Names {
    prefix: String,
}

impl Names {
    /// The braces put the whole namespace in one slot of a cluster, so one script can reach it all.
    pub fn new(namespace: &str) -> Self {
        Self { prefix: format!("breaker:v2:{{{}:{namespace}}}:", namespace.len()) }
    }

    /// A server's databases share their channels, so the number is part of the name.
    pub fn channel(&self, database: i64) -> String {
        format!("{}db{database}", self.prefix)
    }

    /// A key or channel that serves only to test whether the server takes writes.
    pub fn check(&self, part: &str) -> String {
        format!("{}check:{part}", self.prefix)
    }

    /// The sorted set that lists a breaker's open records.
    pub fn index(&self, name: &str) -> String {
        self.under(name, "open")
    }

    pub fn record(&self, id: &CircuitId) -> String {
        match &id.key {
            Some(key) => self.under(&id.name, "key:") + key,
            None => self.under(&id.name, "circuit"),
        }
    }

    /// The reverse of [`record`](Self::record).
    pub fn id(&self, record: &str) -> Option<CircuitId> {
        let (length, rest) = record.strip_prefix(&self.prefix)?.split_once(':')?;
        let (name, rest) = rest.split_at_checked(length.parse().ok()?)?;
        let key = match rest {
            ":circuit" => None,
            _ => Some(rest.strip_prefix(":key:").filter(|key| key.len() <= MAX_KEY_BYTES)?),
        };
        Some(CircuitId { name: name.into(), key: key.map(Into::into) })
    }

    fn under(&self, name: &str, part: &str) -> String {
        format!("{}{}:{name}:{part}", self.prefix, name.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    fn id(name: &str, key: Option<&str>) -> CircuitId {
        CircuitId { name: name.into(), key: key.map(Into::into) }
    }

    #[test]
    fn names_are_those_in_the_manual() {
        let names = Names::new("shop");
        assert_eq!(names.record(&id("db", None)), "breaker:v2:{4:shop}:2:db:circuit");
        assert_eq!(names.record(&id("db", Some("eu"))), "breaker:v2:{4:shop}:2:db:key:eu");
        assert_eq!(names.index("db"), "breaker:v2:{4:shop}:2:db:open");
        assert_eq!(names.channel(3), "breaker:v2:{4:shop}:db3");
    }

    #[test]
    fn no_two_circuits_share_a_name_and_each_reads_back() {
        let texts = ["", ":", "a", "a:1:a", "1:a", "é", "circuit", "a:key:", "}{", "\0\r\n*"];
        let mut seen = HashSet::new();
        for (namespace, name) in texts.iter().flat_map(|one| texts.map(|other| (one, other))) {
            let names = Names::new(namespace);
            assert!(seen.insert(names.index(name)));
            for key in texts.map(Some).into_iter().chain([None]) {
                let record = names.record(&id(name, key));
                assert_eq!(names.id(&record), Some(id(name, key)));
                assert_eq!(Names::new("other").id(&record), None);
                assert!(seen.insert(record));
            }
        }
    }

    #[test]
    fn a_text_that_names_no_record_is_ignored() {
        let names = Names::new("n");
        for rest in ["", "x:db:circuit", "99:db:circuit", "1:é:circuit", "2:db:open", "2:db"] {
            assert_eq!(names.id(&format!("breaker:v2:{{1:n}}:{rest}")), None, "{rest}");
        }
        let with_key_of = |length| names.id(&names.record(&id("db", Some(&"k".repeat(length)))));
        assert!(with_key_of(512).is_some());
        assert_eq!(with_key_of(513), None);
    }
}
