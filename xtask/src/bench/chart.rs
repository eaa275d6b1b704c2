//! Draws, for each table, the row that does worst against its target.

use super::table::{Row, Table};

const WIDTH: usize = 900;
const ROW_HEIGHT: usize = 36;
const TOP: usize = 44;
/// Where the targets lie.
const AXIS: f64 = 600.0;
const PIXELS_PER_DOUBLING: f64 = 30.0;
const MOST_DOUBLINGS: i32 = 4;
// Mid tones, since the page behind may be light or dark.
const INK: &str = "#777f89";
const MET: &str = "#2f8fd8";
const MISSED: &str = "#e0662b";

fn position(margin: f64) -> f64 {
    AXIS + margin.log2().clamp((-MOST_DOUBLINGS).into(), MOST_DOUBLINGS.into()) * PIXELS_PER_DOUBLING
}

fn text(x: f64, y: usize, attributes: &str, content: &str) -> String {
    let content = content.replace('`', "").replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"{x:.0}\" y=\"{y}\" {attributes}>{content}</text>\n")
}

fn worst_row(table: &Table) -> Option<(&Row, f64)> {
    table.rows.iter().filter_map(|row| Some((row, row.margin()?))).min_by(|a, b| a.1.total_cmp(&b.1))
}

pub(super) fn draw(tables: &[Table]) -> String {
    let bars = Vec::from_iter(tables.iter().filter_map(|table| Some((table, worst_row(table)?))));
    let (height, centred) = (TOP + bars.len() * ROW_HEIGHT, r#"text-anchor="middle""#);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" font-family=\"sans-serif\" \
         font-size=\"12\" fill=\"{INK}\">\n<title>The worst row of each table, against its target</title>\n"
    );
    svg += &text(8.0, 32, "", "The worst row of each table");
    svg += &text(position(0.25), 14, centred, "missed by");
    svg += &text(position(4.0), 14, centred, "beaten by");
    for doublings in (-MOST_DOUBLINGS..=MOST_DOUBLINGS).step_by(2) {
        let x = position(2f64.powi(doublings));
        let (label, opacity) =
            if doublings == 0 { ("target".into(), 1.0) } else { (format!("{}×", 1 << doublings.abs()), 0.25) };
        svg += &text(x, 32, centred, &label);
        svg += &format!("<path d=\"M{x} {}V{height}\" stroke=\"{INK}\" opacity=\"{opacity}\"/>\n", TOP - 6);
    }
    for ((table, (row, margin)), y) in bars.into_iter().zip((TOP..).step_by(ROW_HEIGHT)) {
        let (colour, end) = (if margin >= 1.0 { MET } else { MISSED }, position(margin));
        let (bold, column) = (r#"font-weight="bold""#, position(f64::INFINITY) + 20.0);
        svg += &text(8.0, y + 13, bold, &table.title);
        svg += &text(8.0, y + 27, "", &row.label);
        svg += &format!("<path d=\"M{AXIS} {}H{end:.1}\" stroke=\"{colour}\" stroke-width=\"18\"/>\n", y + 16);
        svg += &text(column, y + 13, &format!("{bold} fill=\"{colour}\""), &row.ratio_text().unwrap_or_default());
        svg.extend(row.target.map(|target| text(column, y + 27, "", &format!("target: {target}"))));
    }
    svg + "</svg>\n"
}
