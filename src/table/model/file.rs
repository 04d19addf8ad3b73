//! A model as one file: the encoder in the description, and the networks as tensors.

use alloc::{borrow::Cow, collections::BTreeSet, format, vec::Vec};

use serde::{Deserialize, Serialize};

use super::encoder::Encoder;
use super::encoding::Feature;
use super::matching::Schema;
use super::predict::{Classifier, Ensemble, Model, Regressor};
use super::target::OutputMeaning;
use crate::format::container::{self, Writer};
use crate::format::network::{self, NetworkDescription};
use crate::format::source::Source;
use crate::format::stored::{Resolver, file_methods};
use crate::format::{FileError, Stored};
use crate::{Error, Result};

const KIND: &str = "table model";

/// The names of its fields, and of theirs, are part of the file format.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredModel<'a> {
    encoder: Cow<'a, Encoder>,
    outputs: OutputMeaning,
    networks: Vec<NetworkDescription>,
}

fn write(ensemble: &Ensemble, outputs: OutputMeaning, mut writer: Writer) -> Result<Vec<u8>> {
    writer.require_version(2);
    let networks = ensemble.networks.iter().enumerate();
    let networks = networks
        .map(|(index, member)| network::write(member, &format!("members.{index}."), &mut writer))
        .collect();
    writer
        .finish(KIND, &StoredModel { encoder: Cow::Borrowed(&ensemble.encoder), outputs, networks })
}

/// Refuses parts that do not fit each other, so that prediction can index without checks.
fn check(Ensemble { encoder, networks }: &Ensemble, outputs: &OutputMeaning) -> Result<()> {
    let Encoder { schema: Schema { names, targets, filled, second_headers, .. }, features, .. } =
        encoder;
    let columns: BTreeSet<_> =
        features.iter().map(|feature| feature.column).chain(targets.iter().copied()).collect();
    let shape = (features.iter().map(Feature::width).sum(), outputs.len());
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
    } else if matches!(outputs, OutputMeaning::Values(units) if units.iter().any(|unit| !unit.fits(features.len())))
    {
        "its trends do not fit its columns"
    } else if networks.is_empty()
        || networks.iter().any(|network| (network.inputs(), network.outputs()) != shape)
    {
        "its networks do not fit its columns"
    } else {
        return Ok(());
    };
    Err(FileError::Header { reason: reason.into() }.into())
}

impl Stored for Model {
    fn write(&self, writer: Writer) -> Result<Vec<u8>> {
        match self {
            Self::Classifier(model) => model.write(writer),
            Self::Regressor(model) => model.write(writer),
        }
    }

    fn read(source: &Source<'_>, resolver: Resolver<'_>) -> Result<Self> {
        container::open(source, KIND, |StoredModel { encoder, outputs, networks }, tensors| {
            let networks = networks.iter().enumerate().map(|(index, member)| {
                network::read(member, &format!("members.{index}."), tensors, resolver)
            });
            let ensemble = Ensemble {
                encoder: encoder.into_owned(),
                networks: networks.collect::<Result<_>>()?,
            };
            check(&ensemble, &outputs).map(|()| Self::new(ensemble, outputs))
        })
    }
}

fn other_task(expected: &'static str, found: &str) -> Error {
    FileError::Kind { expected, found: found.into() }.into()
}

impl Stored for Classifier {
    fn write(&self, writer: Writer) -> Result<Vec<u8>> {
        write(&self.ensemble, OutputMeaning::Classes(self.classes.clone()), writer)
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
        write(&self.ensemble, OutputMeaning::Values(self.units.clone()), writer)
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
