//! Figures beside their targets, and their form in Markdown.

use std::fmt;

pub(super) struct Table {
    pub title: String,
    /// The headings of the rows' labels, of their references and of their figures.
    pub headings: [String; 3],
    pub unit: Unit,
    pub rows: Vec<Row>,
}

pub(super) struct Row {
    pub label: String,
    /// A peer's figure, or one of our own to compare with.
    pub reference: Option<f64>,
    pub figure: Option<f64>,
    /// Of the figure to the reference.
    pub ratio: Option<f64>,
    pub target: Option<Target>,
}

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Seconds,
    Megabytes,
    Count,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    TimesFaster(f64),
    AtMost(f64),
}

impl Target {
    /// For ten times the work. The rest allows for caches and noise, and is a guess.
    pub(super) const LINEAR: Target = Target::AtMost(12.0);

    fn largest_ratio(self) -> f64 {
        match self {
            Target::TimesFaster(times) => 1.0 / times,
            Target::AtMost(ratio) => ratio,
        }
    }
}

impl Row {
    pub(super) fn new(label: impl ToString, reference: Option<f64>, figure: f64, target: Option<Target>) -> Row {
        let ratio = reference.map(|reference| figure / reference);
        Row { label: label.to_string(), reference, figure: Some(figure), ratio, target }
    }

    /// How many times the target is beaten. Below 1, it is missed.
    pub(super) fn margin(&self) -> Option<f64> {
        Some(self.target?.largest_ratio() / self.ratio?)
    }

    /// In the terms of the target.
    pub(super) fn ratio_text(&self) -> Option<String> {
        self.ratio.map(|ratio| match self.target {
            Some(Target::TimesFaster(_)) if ratio <= 1.0 => format!("{}× faster", rounded(1.0 / ratio)),
            Some(Target::TimesFaster(_)) => format!("{}× slower", rounded(ratio)),
            None if ratio < 0.5 => format!("{}× faster", rounded(1.0 / ratio)),
            Some(Target::AtMost(_)) | None => format!("{}×", rounded(ratio)),
        })
    }
}

impl Table {
    pub(super) fn new(title: impl ToString, headings: [&str; 3], unit: Unit, rows: Vec<Row>) -> Table {
        Table { title: title.to_string(), headings: headings.map(String::from), unit, rows }
    }

    pub(super) fn with_geometric_mean(mut self, target: Option<Target>) -> Table {
        let product: Option<f64> = self.rows.iter().map(|row| row.ratio).product();
        let ratio = product.map(|product| product.powf(1.0 / self.rows.len() as f64));
        self.rows.push(Row { label: "geometric mean".into(), reference: None, figure: None, ratio, target });
        self
    }
}

/// With commas between the thousands.
pub(super) fn grouped(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// To about three digits.
fn rounded(number: f64) -> String {
    match number {
        ..10.0 => format!("{number:.2}"),
        ..100.0 => format!("{number:.1}"),
        _ => grouped(number.round() as usize),
    }
}

impl Unit {
    fn show(self, amount: f64) -> String {
        match self {
            Unit::Seconds if amount < 1e-3 => format!("{} µs", rounded(amount * 1e6)),
            Unit::Seconds if amount < 1.0 => format!("{} ms", rounded(amount * 1e3)),
            Unit::Seconds => format!("{} s", rounded(amount)),
            Unit::Megabytes => format!("{} MB", rounded(amount)),
            Unit::Count => grouped(amount as usize),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Target::TimesFaster(times) => write!(f, "{times}× faster"),
            Target::AtMost(ratio) => write!(f, "at most {ratio}×"),
        }
    }
}

/// A column that no row fills is left out.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells = |row: &Row| {
            [
                Some(row.label.clone()),
                row.reference.map(|amount| self.unit.show(amount)),
                row.figure.map(|amount| self.unit.show(amount)),
                row.ratio_text(),
                row.target.map(|target| target.to_string()),
                row.margin().map(|margin| if margin >= 1.0 { "yes" } else { "**no**" }.to_owned()),
            ]
            .map(Option::unwrap_or_default)
        };
        let [label, reference, figure] = &self.headings;
        let headings = [label, reference, figure, "Ratio", "Target", "Met"].map(String::from);
        let rows = Vec::from_iter(self.rows.iter().map(cells));
        let columns = Vec::from_iter((0..headings.len()).filter(|&at| rows.iter().any(|row| !row[at].is_empty())));
        let line = |cells: &[String; 6]| String::from_iter(columns.iter().map(|&at| format!("| {} ", cells[at])));
        writeln!(f, "**{}**\n\n{}|\n{}|", self.title, line(&headings), "|---".repeat(columns.len()))?;
        rows.iter().try_for_each(|row| writeln!(f, "{}|", line(row)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_tells_which_targets_are_met() {
        let rows = vec![
            Row::new("quick", Some(0.008), 0.001, Some(Target::TimesFaster(3.0))),
            Row::new("slow", Some(1.0), 2.0, Some(Target::AtMost(1.5))),
        ];
        let table = Table::new("Title", ["Work", "Peer", "Ours"], Unit::Seconds, rows);
        let expected = "**Title**

| Work | Peer | Ours | Ratio | Target | Met |
|---|---|---|---|---|---|
| quick | 8.00 ms | 1.00 ms | 8.00× faster | 3× faster | yes |
| slow | 1.00 s | 2.00 s | 2.00× | at most 1.5× | **no** |
| geometric mean |  |  | 2.00× faster | 3× faster | **no** |
";
        assert_eq!(table.with_geometric_mean(Some(Target::TimesFaster(3.0))).to_string(), expected);
    }

    #[test]
    fn without_a_peer_there_is_no_ratio_and_no_verdict() {
        let rows = vec![Row::new("alone", None, 1234567.0, Some(Target::AtMost(2.0)))];
        let table = Table::new("Title", ["Work", "Peer", "Ours"], Unit::Count, rows).to_string();
        assert!(table.ends_with("| Work | Ours | Target |\n|---|---|---|\n| alone | 1,234,567 | at most 2× |\n"));
    }
}
