//! Special registers.

use strum::EnumString;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum SpecialRegister {
    Tid,
    Ntid,
    Laneid,
    Warpid,
    Nwarpid,
    Ctaid,
    Nctaid,
    Smid,
    Nsmid,
    Gridid,
    IsExplicitCluster,
    Clusterid,
    Nclusterid,
    ClusterCtaid,
    ClusterNctaid,
    ClusterCtarank,
    ClusterNctarank,
    LanemaskEq,
    LanemaskLe,
    LanemaskLt,
    LanemaskGe,
    LanemaskGt,
    Clock,
    ClockHi,
    Clock64,
    Globaltimer,
    GlobaltimerLo,
    GlobaltimerHi,
    ReservedSmemOffsetBegin,
    ReservedSmemOffsetEnd,
    ReservedSmemOffsetCap,
    TotalSmemSize,
    AggrSmemSize,
    DynamicSmemSize,
    CurrentGraphExec,
    #[strum(disabled)]
    Envreg(u8),
    #[strum(disabled)]
    Pm(u8),
    #[strum(disabled)]
    Pm64(u8),
    #[strum(disabled)]
    ReservedSmemOffset(u8),
}

/// An element of a vector: `.x` to `.w`, or `.r` to `.a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Axis {
    X,
    Y,
    Z,
    W,
}

impl SpecialRegister {
    /// Reads a name with its `%` and without a selector.
    pub fn parse(name: &str) -> Option<Self> {
        let name = name.strip_prefix('%')?;
        let numbered = |prefix: &str, suffix: &str, count: u8| {
            let number = name.strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok()?;
            (number < count).then_some(number)
        };
        (name.parse().ok())
            .or_else(|| numbered("envreg", "", 32).map(Self::Envreg))
            .or_else(|| numbered("pm", "", 8).map(Self::Pm))
            .or_else(|| numbered("pm", "_64", 8).map(Self::Pm64))
            .or_else(|| numbered("reserved_smem_offset_", "", 2).map(Self::ReservedSmemOffset))
    }
}

impl Axis {
    pub fn parse(dot_word: &str) -> Option<Self> {
        match dot_word {
            ".x" | ".r" => Some(Self::X),
            ".y" | ".g" => Some(Self::Y),
            ".z" | ".b" => Some(Self::Z),
            ".w" | ".a" => Some(Self::W),
            _ => None,
        }
    }
}
