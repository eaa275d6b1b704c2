//! The recent values of a number, as one line of bars.

use std::collections::VecDeque;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const WIDTH: usize = 32;

#[derive(Default)]
pub(super) struct Plot(VecDeque<f64>);

impl Plot {
    pub(super) fn push(&mut self, value: f64) {
        self.0.drain(..self.0.len().saturating_sub(WIDTH - 1));
        self.0.push_back(value);
    }
}

/// With the range that the bars span.
impl std::fmt::Display for Plot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [low, high] = [f64::min, f64::max].map(|pick| self.0.iter().copied().reduce(pick).unwrap_or(0.0));
        let bar = |value: &f64| BARS[((value - low) / (high - low) * (BARS.len() - 1) as f64).round() as usize];
        write!(f, "{:>WIDTH$}", String::from_iter(self.0.iter().map(bar)))?;
        if low < high { write!(f, " {} to {}", low as f32, high as f32) } else { Ok(()) }
    }
}
