//! Refuses values that no machine has.

use super::{
    Profile,
    link::SharedLink,
    parameters::{FACTORS, check_ranges, in_range, rates},
};
use crate::{Bandwidth, Bytes, Collectives, Error, Figure, FlopRate, Gpu, limits};

impl Profile {
    /// Finds values that no machine has, such as a bandwidth of zero.
    pub fn check(&self) -> Result<(), Error> {
        check_ranges(self)?;
        let Self { gpu, link, .. } = self;
        in_range(
            "gpu.threads_per_block",
            gpu.threads_per_block,
            64..=gpu.threads_per_sm / 32 * 32,
        )?;
        in_range(
            "gpu.shared_memory_reserved",
            gpu.shared_memory_reserved,
            Bytes::ZERO..=gpu.shared_memory_per_sm,
        )?;
        in_range("gpu.clock_mhz", gpu.clock_mhz.unwrap_or(1), 1..=100_000)?;
        arithmetic("gpu.plain_per_sm", gpu.plain_per_sm)?;
        arithmetic("gpu.double_per_sm", gpu.double_per_sm)?;
        arithmetic("gpu.tensor_per_sm", gpu.tensor_per_sm)?;
        let unless_none = |rate: Option<FlopRate>| rate.filter(|rate| rate.per_second() != 0.0);
        arithmetic("gpu.fp8_per_sm", unless_none(gpu.fp8_per_sm))?;
        arithmetic("gpu.double_tensor_per_sm", unless_none(gpu.double_tensor_per_sm))?;
        in_range("gpu.watts", gpu.watts.unwrap_or(1), 1..=100_000)?;
        figures(gpu)?;
        gpu.collectives
            .map_or(Ok(()), collectives)
            .map_err(|error| error.within("gpu.collectives"))?;
        in_range("link.packet_overhead", link.packet_overhead, Bytes::ZERO..=link.payload * 16)?;
        optional_rate("gpu.nvlink", gpu.nvlink)?;
        optional_rate("link.bandwidth", self.link.bandwidth)?;
        optional_rate("link.peer", self.link.peer)?;
        optional_rate("link.far_h2d", link.far_h2d)?;
        optional_rate("link.far_d2h", link.far_d2h)?;
        if link.far_memory && link.far_h2d.and(link.far_d2h).is_none() {
            let mistake = "it needs `link.far_h2d` and `link.far_d2h`, the rates of copies from and to the far node, which differ tenfold between hosts";
            return Err(Error::new(mistake).at("link.far_memory"));
        }
        let mut shared = self.shared.iter();
        shared.try_for_each(|(name, link)| {
            shared_link(link).map_err(|error| error.within(&format!("shared.{name}")))
        })
    }
}

fn figures(gpu: &Gpu) -> Result<(), Error> {
    use Figure::*;
    for &figure in Figure::ALL {
        let Some(value) = figure.given(gpu) else { continue };
        let key = &format!("gpu.{}", figure.key());
        match figure {
            PlainEfficiency | DoubleEfficiency | TensorEfficiency | Fp8Efficiency | PlainBurst
            | TensorBurst | Fp8Burst | ProductGain | AttentionEfficiency => {
                in_range(key, value, FACTORS)?
            }
            ProductError | AttentionError => in_range(key, value, 0.0..=2.0)?,
            PlainTile | Fp8Tile => in_range(key, value, 1.0..=128.0)?,
            SmBandwidth => optional_rate(key, gpu.sm_bandwidth)?,
            ProductLatency | AttentionLatency => {}
        }
    }
    Ok(())
}

fn collectives(figures: Collectives) -> Result<(), Error> {
    in_range("efficiency", figures.efficiency, FACTORS)?;
    in_range("send_efficiency", figures.send_efficiency, FACTORS)?;
    in_range("own_part", figures.own_part, 0.0..=100.0)?;
    in_range("falloff", figures.falloff, 0.0..=3.0)?;
    if figures.switch_efficiency != 0.0 {
        in_range("switch_efficiency", figures.switch_efficiency, FACTORS)?;
    }
    in_range("error", figures.error, 0.0..=2.0)
}

fn shared_link(link: &SharedLink) -> Result<(), Error> {
    if link.groups_of.is_some() && link.gpus.is_some() {
        return Err(Error::new("give `groups_of` or `gpus`, not both"));
    }
    if link.lanes.is_none() && link.h2d.or(link.d2h).or(link.both_ways).is_none() {
        return Err(Error::new("a shared link needs `lanes`, `h2d`, `d2h` or `both_ways`"));
    }
    in_range("groups_of", link.groups_of.unwrap_or(1), 1..=limits::GPUS)?;
    in_range("lanes", link.lanes.unwrap_or(1), 1..=1024)?;
    optional_rate("h2d", link.h2d)?;
    optional_rate("d2h", link.d2h)?;
    optional_rate("both_ways", link.both_ways)
}

fn optional_rate(key: &str, rate: Option<Bandwidth>) -> Result<(), Error> {
    rate.map_or(Ok(()), |rate| in_range(key, rate, rates()))
}

fn arithmetic(key: &str, rate: Option<FlopRate>) -> Result<(), Error> {
    let range = FlopRate::from_per_second(1e6)..=FlopRate::from_per_second(1e18);
    rate.map_or(Ok(()), |rate| in_range(key, rate, range))
}
