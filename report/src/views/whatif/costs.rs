//! Words what a job costs on the machines that have prices.

use lanecast_advisor::{Point, Sweep};

use crate::table::Cell;

/// One run is often too cheap to read. Costs are given for so many runs that the least is this much.
const READABLE: f64 = 0.01;
const RUNS: [(f64, &str); 4] =
    [(1.0, "one run"), (1e3, "1000 runs"), (1e6, "a million runs"), (1e9, "a billion runs")];

pub(super) struct Costs<'a> {
    /// The cheapest first.
    points: Vec<(f64, &'a Point)>,
    runs: (f64, &'static str),
}

impl<'a> Costs<'a> {
    /// None if no point has a cost.
    pub(super) fn of(sweep: &'a Sweep) -> Option<Self> {
        let points = sweep.by_cost();
        let least =
            points.iter().map(|&(cost, _)| cost).find(|&cost| cost > 0.0).unwrap_or(READABLE);
        let [.., most] = RUNS;
        let runs = RUNS.into_iter().find(|(runs, _)| least * runs >= READABLE).unwrap_or(most);
        (!points.is_empty()).then_some(Self { points, runs })
    }

    pub(super) fn verdict(&self, name: impl Fn(&Point) -> String) -> String {
        let (cost, cheapest) = self.points[0];
        format!(
            "Choose {}: it is the cheapest, at {} for {}.",
            name(cheapest),
            self.amount(cost),
            self.runs.1
        )
    }

    /// The points whose intervals reach into that of the cheapest.
    pub(super) fn rivals(&self) -> Vec<&'a Point> {
        let (_, cheapest) = self.points[0];
        let most = cheapest.interval.and_then(|interval| cheapest.cost_of(interval.high));
        let overlaps = |point: &&Point| {
            point.interval.and_then(|interval| point.cost_of(interval.low)) <= most
        };
        self.points[1..].iter().map(|&(_, point)| point).filter(overlaps).collect()
    }

    pub(super) fn title(&self) -> String {
        format!("cost of {}", self.runs.1)
    }

    pub(super) fn cell(&self, point: &Point) -> Cell {
        point.cost.map_or_else(Cell::missing, |cost| Cell::number(self.amount(cost), cost))
    }

    /// To three figures.
    fn amount(&self, cost: f64) -> String {
        let amount = cost * self.runs.0;
        let decimals = if amount > 0.0 { (2.0 - amount.log10().floor()).max(0.0) } else { 0.0 };
        format!("{amount:.0$}", decimals as usize)
    }
}
