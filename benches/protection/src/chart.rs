//! Draws one incident as an SVG chart, with a panel for each contender and a bar for each second.

use crate::incident::Tally;
use std::fmt::Write;

const LEFT: usize = 16;
const BAR_WIDTH: usize = 4;
const HEADER_HEIGHT: usize = 84;
const PANEL_HEIGHT: usize = 116;
const BAR_HEIGHT: f64 = 80.0;
const SERVED: &str = "#0969da";
const FAILED: &str = "#cf222e";
const REFUSED: &str = "#d0d7de";

pub fn svg(title: &str, panels: &[(&str, Vec<Tally>)]) -> String {
    let seconds = panels[0].1.len();
    let axis = HEADER_HEIGHT + panels.len() * PANEL_HEIGHT - 18;
    let (width, height) = (2 * LEFT + seconds * BAR_WIDTH, axis + 14);
    let mut body: String = panels.iter().enumerate().map(panel).collect();
    for second in (0..seconds).step_by(20) {
        let _ =
            write!(body, r#"<text x="{}" y="{axis}">{second} s</text>"#, LEFT + second * BAR_WIDTH);
    }
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>{title}</title>
<rect width="{width}" height="{height}" fill="#fff"/>
<text x="{LEFT}" y="28" font-size="16" font-weight="bold">{title}</text>
<text x="{LEFT}" y="48">The share of each second's requests that is <tspan fill="{SERVED}" font-weight="bold">served</tspan>, <tspan fill="{FAILED}" font-weight="bold">failed</tspan> or <tspan fill="#6e7781" font-weight="bold">refused</tspan></text>
{body}
</svg>
"##
    )
}

fn panel((index, (name, tallies)): (usize, &(&str, Vec<Tally>))) -> String {
    let area = |colour: &str, count: fn(&Tally) -> u32| {
        let steps: String = tallies
            .iter()
            .map(|tally| f64::from(count(tally)) / f64::from(tally.requests.max(1)))
            .map(|share| format!("V{:.0}h{BAR_WIDTH}", BAR_HEIGHT * (1.0 - share)))
            .collect();
        format!(r#"<path d="M0 {BAR_HEIGHT}{steps}V{BAR_HEIGHT}z" fill="{colour}"/>"#)
    };
    let total = |count: fn(&Tally) -> u32| tallies.iter().map(count).sum::<u32>();
    let percent =
        |count| 100.0 * f64::from(total(count)) / f64::from(total(|tally| tally.requests));
    format!(
        r#"<g transform="translate({LEFT} {top})"><text y="-6"><tspan font-weight="bold">{name}:</tspan> {served:.0}% served, {failed:.0}% failed</text>{}{}{}</g>
"#,
        area(REFUSED, |tally| tally.requests),
        area(FAILED, |tally| tally.served + tally.failed),
        area(SERVED, |tally| tally.served),
        top = HEADER_HEIGHT + index * PANEL_HEIGHT,
        name = name.replace('`', ""),
        served = percent(|tally| tally.served),
        failed = percent(|tally| tally.failed),
    )
}
