//! Turns the compiler's name for an item into a breaker's default name.

/// `<app::Client<_> as app::Api>::fetch::{{closure}}::__Here` becomes `app::Client::fetch`.
pub fn default_name(type_name: &str) -> String {
    let mut path: Vec<String> = Vec::new();
    for segment in split_outside_brackets(type_name, "::") {
        if let Some(header) = segment.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) {
            // The type of an `impl` has its whole path, which replaces the path so far.
            let header = header.strip_prefix("impl ").unwrap_or(header);
            let self_type = split_outside_brackets(header, " for ").pop().unwrap_or(header);
            let self_type = split_outside_brackets(self_type, " as ").swap_remove(0);
            path = vec![default_name(self_type)];
        } else if !segment.starts_with('{')
            && !segment.starts_with("__BREAKER")
            && segment != "__Here"
        {
            let name = segment.split('<').next().unwrap_or(segment);
            path.push(
                name.trim_start_matches('&')
                    .trim_start_matches("mut ")
                    .trim_start_matches("dyn ")
                    .trim_start_matches("r#")
                    .to_owned(),
            );
        }
    }
    path.join("::")
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut pieces, mut start, mut depth) = (Vec::new(), 0, 0);
    for (index, character) in text.char_indices() {
        match character {
            '<' | '(' | '[' => depth += 1,
            '>' if text[..index].ends_with('-') => {}
            '>' | ')' | ']' => depth -= 1,
            _ if depth == 0 && index >= start && text[index..].starts_with(separator) => {
                pieces.push(&text[start..index]);
                start = index + separator.len();
            }
            _ => {}
        }
    }
    pieces.push(&text[start..]);
    pieces
}

#[cfg(test)]
mod tests {
    #[test]
    fn generics_traits_closures_and_raw_marks_are_left_out() {
        for (given, expected) in [
            ("app::fetch::__Here", "app::fetch"),
            ("app::__BREAKER_1A2B::Client", "app::Client"),
            ("app::r#mod::r#type::{{closure}}::__BREAKER", "app::mod::type"),
            ("app::Client<_, a::B<_>>::fetch", "app::Client::fetch"),
            ("<app::Client<_> as app::Api<u8>>::fetch::inner", "app::Client::fetch::inner"),
            ("<&mut app::Client as app::Api>::fetch", "app::Client::fetch"),
            ("<dyn app::Api>::fetch", "app::Api::fetch"),
            ("app::more::<impl app::Client<_>>::fetch", "app::Client::fetch"),
            ("app::more::<impl app::Api for lib::Client>::fetch", "lib::Client::fetch"),
            ("<app::On<fn(a::B) -> c::D> as app::Api>::fetch", "app::On::fetch"),
            ("<(u8, a::B) as app::Api>::fetch", "(u8, a::B)::fetch"),
        ] {
            assert_eq!(super::default_name(given), expected);
        }
    }
}
