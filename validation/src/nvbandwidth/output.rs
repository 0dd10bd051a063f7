//! Reads what nvbandwidth prints, as text or as JSON.

use std::collections::HashMap;

use lanecast_model::{Error, Format};
use serde::Deserialize;

use crate::statistics::median;

#[derive(Default)]
pub(super) struct Output {
    /// The figures of each test in GB/s, one for each GPU or pair of GPUs.
    tests: HashMap<String, Vec<f64>>,
    /// Whether the machine could not run some test. The text does not say which.
    pub(super) has_waived: bool,
    /// The test in which the text breaks off.
    pub(super) cut_short: Option<String>,
    /// The name of the first GPU.
    pub(super) model: Option<String>,
}

#[derive(Deserialize)]
struct Document {
    nvbandwidth: Report,
}

#[derive(Deserialize)]
struct Report {
    testcases: Vec<Test>,
    #[serde(default, rename = "GPU Device list")]
    devices: Vec<String>,
}

#[derive(Deserialize)]
struct Test {
    name: String,
    #[serde(default)]
    status: String,
    #[serde(default)]
    bandwidth_matrix: Vec<Vec<serde_json::Value>>,
}

impl Output {
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        match Format::of(text.as_bytes()) {
            Format::Json => Self::from_json(text),
            Format::Toml => Ok(Self::from_text(text)),
        }
    }

    pub(super) fn figures(&self, test: &str) -> Option<&[f64]> {
        self.tests.get(test).map(Vec::as_slice).filter(|figures| !figures.is_empty())
    }

    /// The median over GPUs, in bytes a second.
    pub(super) fn typical(&self, test: &str) -> Option<f64> {
        Some(median(self.figures(test)?.iter().copied()) * 1e9)
    }

    fn from_json(text: &str) -> Result<Self, Error> {
        let Report { testcases, devices } = Format::Json.parse::<Document>(text)?.nvbandwidth;
        let mut output =
            Self { model: devices.first().and_then(|line| model(line)), ..Self::default() };
        let cell = |cell: &serde_json::Value| figure(cell.to_string().trim_matches('"'));
        for Test { name, status, bandwidth_matrix } in testcases {
            output.has_waived |= status == "Waived";
            output.tests.insert(name, bandwidth_matrix.iter().flatten().filter_map(cell).collect());
        }
        Ok(output)
    }

    /// Each test is `Running NAME.`, a title, a row of column numbers, numbered rows and a `SUM`. Where
    /// a test prints several tables, the first is the one that it is named for.
    fn from_text(text: &str) -> Self {
        let lines = || text.lines().map(str::trim);
        let mut output = Self {
            model: lines().find_map(|line| model(line.strip_prefix("Device ")?)),
            has_waived: lines().any(|line| line.starts_with("Waiv")),
            ..Self::default()
        };
        let sections: Vec<&str> = text.split("Running ").skip(1).collect();
        for (index, section) in sections.iter().enumerate() {
            let name = section
                .lines()
                .next()
                .unwrap_or_default()
                .trim()
                .trim_end_matches('.')
                .to_lowercase();
            let table = table(section);
            let is_ragged = table.iter().skip(1).any(|row| row.len() <= table[0].len());
            let lacks_end = if text.contains("SUM") { !section.contains("SUM") } else { is_ragged };
            if index + 1 == sections.len() && lacks_end {
                output.cut_short = Some(name);
            } else {
                let cells = table.iter().skip(1).flat_map(|row| &row[1..]);
                output.tests.insert(name, cells.copied().filter_map(figure).collect());
            }
        }
        output
    }
}

/// The first run of lines that start with a whole number, in words.
fn table(section: &str) -> Vec<Vec<&str>> {
    let is_row =
        |words: &Vec<&str>| words.first().is_some_and(|first| first.parse::<u32>().is_ok());
    let lines = section.lines().map(|line| line.split_whitespace().collect());
    lines.skip_while(|words| !is_row(words)).take_while(is_row).collect()
}

/// From a line like `0: NVIDIA H800 (00000000:18:00)`.
fn model(line: &str) -> Option<String> {
    let (number, rest) = line.split_once(':')?;
    number.parse::<u32>().ok()?;
    rest.split('(').next().map(str::trim).filter(|name| !name.is_empty()).map(String::from)
}

/// A cell's value, unless it is `N/A` or otherwise not a bandwidth.
fn figure(cell: &str) -> Option<f64> {
    cell.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate > 0.0)
}
