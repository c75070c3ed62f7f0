//! Copies the manual for rustdoc, where links between Markdown files would lead nowhere.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=docs");
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for entry in fs::read_dir("docs")? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == "md") {
            let page = with_rustdoc_links(&fs::read_to_string(entry.path())?)?;
            fs::write(output.join(entry.file_name()), page)?;
        }
    }
    Ok(())
}

fn with_rustdoc_links(mut rest: &str) -> io::Result<String> {
    let mut page = String::new();
    while let Some((before, text, target, after)) = split_at_link(rest) {
        let (file, anchor) = target.split_at(target.find('#').unwrap_or(target.len()));
        page += &if file.ends_with(".svg") {
            // Rustdoc copies no images, so a chart goes into the page itself.
            let chart = fs::read_to_string(Path::new("docs").join(file))?;
            format!("{}<div>{}</div>", before.trim_end_matches('!'), chart.replace('\n', " "))
        } else if let Some(file) = file.strip_prefix("../") {
            format!("{before}{text} (`{}` in the repository)", file.trim_start_matches("../"))
        } else if let Some(module) = file.strip_suffix(".md").filter(|name| !name.contains('/')) {
            format!("{before}[{text}](crate::guide::{}{anchor})", module.replace('-', "_"))
        } else {
            format!("{before}[{text}]({target})")
        };
        rest = after;
    }
    Ok(page + rest)
}

/// Splits `before [text](target) after` at the first link.
fn split_at_link(markdown: &str) -> Option<(&str, &str, &str, &str)> {
    let (head, tail) = markdown.split_once("](")?;
    let ((before, text), (target, after)) = (head.rsplit_once('[')?, tail.split_once(')')?);
    Some((before, text, target, after))
}
