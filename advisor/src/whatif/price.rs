//! Works out what a job costs on machines that are paid for by the hour.

use std::str::FromStr;

use lanecast_model::{Error, Time};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    axis::Axis,
    sweep::{Point, Sweep},
};

const MICROS_IN_AN_HOUR: f64 = 3600e6;
/// No currency needs more, and it keeps every cost finite.
const HIGHEST_PRICE: f64 = 1e12;

/// What the machine of a profile costs for an hour, in any one currency.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Price {
    pub profile: String,
    pub per_hour: f64,
}

/// Reads `profile=price`.
impl FromStr for Price {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let read = text.rsplit_once('=').and_then(|(profile, price)| {
            Some(Self { profile: profile.trim().into(), per_hour: price.trim().parse().ok()? })
        });
        let is_valid = |price: &Self| {
            !price.profile.is_empty() && (0.0..=HIGHEST_PRICE).contains(&price.per_hour)
        };
        read.filter(is_valid).ok_or_else(|| {
            Error::new(format!("`{text}` is no price; write a profile and a plain number for an hour, like `l4=0.80`"))
        })
    }
}

impl Price {
    /// The `axes` of a study with `prices`. If none is of profiles, the priced ones become the first.
    pub fn axes_for(prices: &[Self], axes: &[Axis]) -> Result<Vec<Axis>, Error> {
        let mut axes = axes.to_vec();
        if !prices.is_empty() && !axes.iter().any(Axis::is_of_profiles) {
            axes.insert(0, Axis::of_profiles(prices.iter().map(|price| price.profile.clone())));
        }
        let varied =
            axes.iter().find(|axis| axis.is_of_profiles()).map_or(&[][..], |axis| &axis.values);
        for (index, price) in prices.iter().enumerate() {
            let profile = &price.profile;
            if prices[..index].iter().any(|earlier| earlier.is_for(profile)) {
                return Err(Error::new(format!("`{profile}` has two prices")));
            }
            if !varied.iter().any(|value| price.is_for(value)) {
                let varied = varied.join(", ");
                return Err(Error::new(format!(
                    "`{profile}` has a price, but the varied profiles are {varied}"
                )));
            }
        }
        Ok(axes)
    }

    fn is_for(&self, profile: &str) -> bool {
        self.profile.eq_ignore_ascii_case(profile)
    }
}

impl Sweep {
    /// Gives each point that has a price and can run the job its cost, and finds the cheapest.
    pub fn price(&mut self, prices: &[Price]) {
        let Some(axis) = self.axes.iter().find(|axis| axis.is_of_profiles()) else { return };
        for point in &mut self.points {
            let price = prices.iter().find(|price| price.is_for(&point.values[&axis.key]));
            point.price_per_hour = price.map(|price| price.per_hour);
            point.cost = point.total.and_then(|total| point.cost_of(total));
        }
        self.cheapest = self.by_cost().first().map(|(_, point)| point.values.clone());
    }

    /// The points that have a cost, the cheapest first. Of two that cost the same, the faster is first.
    pub fn by_cost(&self) -> Vec<(f64, &Point)> {
        let mut costed =
            Vec::from_iter(self.points.iter().filter_map(|point| Some((point.cost?, point))));
        costed.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total.cmp(&b.1.total)));
        costed
    }
}

impl Point {
    /// What `time` on this machine costs, if it has a price and the job fits.
    pub fn cost_of(&self, time: Time) -> Option<f64> {
        self.rank.and(self.price_per_hour).map(|price| price * time.micros() / MICROS_IN_AN_HOUR)
    }
}
