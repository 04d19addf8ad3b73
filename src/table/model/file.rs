//! A model as one file: the encoder in the description, and the networks as tensors.

use alloc::{borrow::Cow, collections::BTreeSet, format, vec::Vec};

use serde::{Deserialize, Serialize};

use super::encoder::Encoder;
use super::encoding::Feature;
use super::ensemble::Ensemble;
use super::matching::Schema;
use super::predict::{Classifier, Model, Regressor};
use super::spread::Spread;
use super::target::OutputMeaning;
use crate::format::container::{self, Writer};
use crate::format::network::{self, NetworkDescription};
use crate::format::source::Source;
use crate::format::stored::{Resolver, file_methods};
use crate::format::{FileError, Stored};
use crate::{Error, Network, Result};

const KIND: &str = "table model";

/// The names of its fields, and of theirs, are part of the file format.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredModel<'a> {
    encoder: Cow<'a, Encoder>,
    outputs: Cow<'a, OutputMeaning>,
    networks: Vec<NetworkDescription>,
    #[serde(default)]
    spread_networks: Vec<NetworkDescription>,
    #[serde(default)]
    quantiles: Cow<'a, [Vec<f32>]>,
}

impl Ensemble {
    fn write(&self, mut writer: Writer) -> Result<Vec<u8>> {
        writer.require_version(3);
        let mut describe = |networks: &[Network], name: &str| {
            let describe = |(at, own)| network::write(own, &format!("{name}.{at}."), &mut writer);
            networks.iter().enumerate().map(describe).collect()
        };
        let stored = StoredModel {
            encoder: Cow::Borrowed(&self.encoder),
            outputs: Cow::Borrowed(&self.meaning),
            networks: describe(&self.networks, "members"),
            spread_networks: describe(&self.spread.networks, "spread"),
            quantiles: Cow::Borrowed(&self.spread.quantiles),
        };
        writer.finish(KIND, &stored)
    }
}

/// Refuses parts that do not fit each other, so that prediction can index without checks.
fn check(Ensemble { encoder, networks, meaning: outputs, spread }: &Ensemble) -> Result<()> {
    let Encoder { schema: Schema { names, targets, filled, second_headers, .. }, features, .. } =
        encoder;
    let columns: BTreeSet<_> =
        features.iter().map(|feature| feature.column).chain(targets.iter().copied()).collect();
    let shape = (features.iter().map(Feature::width).fold(0, usize::saturating_add), outputs.len());
    let reason = if columns.len() != features.len() + targets.len()
        || columns.last() >= Some(filled)
        || *filled > names.len()
        || second_headers.iter().any(|cells| cells.len() != names.len())
    {
        "its inputs and targets are not different columns of its table"
    } else if targets.len()
        != if let OutputMeaning::Values(units) = outputs { units.len() } else { 1 }
    {
        "its targets do not fit its outputs"
    } else if outputs.units().iter().any(|unit| !unit.fits(features.len())) {
        "its trends do not fit its columns"
    } else if ![0, outputs.units().len()].contains(&spread.quantiles.len()) {
        "its intervals do not fit its targets"
    } else if networks.is_empty()
        || features.iter().any(|feature| feature.width() == 0)
        || networks
            .iter()
            .chain(&spread.networks)
            .any(|network| (network.inputs(), network.outputs()) != shape)
    {
        "its networks do not fit its columns"
    } else {
        return Ok(());
    };
    Err(FileError::Header { reason: reason.into() }.into())
}

impl Stored for Model {
    fn write(&self, writer: Writer) -> Result<Vec<u8>> {
        self.ensemble().write(writer)
    }

    fn read(source: &Source<'_>, resolver: Resolver<'_>) -> Result<Self> {
        container::open(source, KIND, |stored: StoredModel<'_>, tensors| {
            let mut read = |networks: &[NetworkDescription], name: &str| {
                let read =
                    |(at, own)| network::read(own, &format!("{name}.{at}."), tensors, resolver);
                networks.iter().enumerate().map(read).collect::<Result<_>>()
            };
            let ensemble = Ensemble {
                encoder: stored.encoder.into_owned(),
                networks: read(&stored.networks, "members")?,
                meaning: stored.outputs.into_owned(),
                spread: Spread {
                    networks: read(&stored.spread_networks, "spread")?,
                    quantiles: stored.quantiles.into_owned(),
                },
            };
            check(&ensemble).map(|()| Self::new(ensemble))
        })
    }
}

fn other_task(expected: &'static str, found: &str) -> Error {
    FileError::Kind { expected, found: found.into() }.into()
}

impl Stored for Classifier {
    fn write(&self, writer: Writer) -> Result<Vec<u8>> {
        self.ensemble.write(writer)
    }

    fn read(source: &Source<'_>, resolver: Resolver<'_>) -> Result<Self> {
        match Model::read(source, resolver)? {
            Model::Classifier(model) => Ok(model),
            Model::Regressor(_) => Err(other_task("table classifier", "table regressor")),
        }
    }
}

impl Stored for Regressor {
    fn write(&self, writer: Writer) -> Result<Vec<u8>> {
        self.ensemble.write(writer)
    }

    fn read(source: &Source<'_>, resolver: Resolver<'_>) -> Result<Self> {
        match Model::read(source, resolver)? {
            Model::Regressor(model) => Ok(model),
            Model::Classifier(_) => Err(other_task("table regressor", "table classifier")),
        }
    }
}

impl Model {
    file_methods!();
}

impl Classifier {
    file_methods!();
}

impl Regressor {
    file_methods!();
}
