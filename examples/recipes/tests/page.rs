//! Holds the manual's page to the tested code. `UPDATE_EXPECT=1` rewrites the page.

use std::fs;
use std::path::Path;

#[test]
fn the_page_shows_the_tested_code() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let path = folder.join("../../breaker-runtime/docs/recipes.md");
    let page = fs::read_to_string(&path).unwrap();

    // Each code block follows a comment that names its file.
    let mut parts = page.split("```rust\n");
    let mut expected = parts.next().unwrap().to_owned();
    for part in parts {
        let comment = expected.lines().last().unwrap();
        let file = comment
            .strip_prefix("<!-- examples/recipes/")
            .and_then(|rest| rest.strip_suffix(" -->"));
        let code = fs::read_to_string(folder.join(file.expect("a block names its file"))).unwrap();
        expected += &format!("```rust\n{code}```{}", part.split_once("```").unwrap().1);
    }
    expect_test::expect_file![path].assert_eq(&expected);
}
