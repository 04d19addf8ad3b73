//! Classifies Fashion-MNIST (Zalando Research): `fashion_mnist DIR [SEED]`.
//!
//! DIR holds the four `*-ubyte.gz` files. Debian's `dataset-fashion-mnist` puts them in
//! `/usr/share/datasets/fashion-mnist`.

mod support;

use std::{fs::File, io::Read, path::Path, process::ExitCode, time::Instant};

use flate2::read::GzDecoder;
use perceptra::prelude::*;
use support::{Images, Outcome};

const PIXELS: usize = 28 * 28;

fn main() -> ExitCode {
    support::exit_code(run())
}

fn run() -> Outcome {
    let folder = std::env::args().nth(1).ok_or("usage: fashion_mnist DIR [SEED]")?;
    let seed = support::seed(2)?;
    let (train, test) =
        (read_images(folder.as_ref(), "train")?, read_images(folder.as_ref(), "t10k")?);

    let mut network = Network::builder(PIXELS)
        .dropout(0.15)
        .layer(512, Relu)
        .layer(512, Relu)
        .layer(10, Softmax)
        .build(&mut StdRng::seed_from_u64(seed))?;
    let start = Instant::now();
    Trainer::new(CrossEntropy.smoothed(0.1), Adam::new(1.5e-3))
        .schedule(Schedule::cosine(0.4))
        .scale_inputs()
        .batch_size(128)
        .epochs(15)
        .seed(seed)
        .on_epoch(|epoch, _| {
            eprintln!("{epoch}");
            ControlFlow::Continue(())
        })
        .fit(&mut network, &Dataset::from_columns(&train.pixels, &train.labels)?)?;
    eprintln!("trained in {:.2} s", start.elapsed().as_secs_f64());

    let (quantised, report) = network.quantise(&train.pixels.columns(0, 500))?;
    let labels = metrics::labels(&quantised.forward(&test.pixels)?)?;
    let bytes = [quantised.to_bytes()?.len(), network.to_bytes()?.len()];
    eprintln!("with 8-bit weights: {} bytes for {}, {report}", bytes[0], bytes[1]);
    eprintln!("with 8-bit weights: accuracy {:.4}", metrics::accuracy(&labels, &test.labels)?);

    println!("test accuracy: {:.4}", test.accuracy(&network)?);
    Ok(())
}

fn read_images(folder: &Path, part: &str) -> Outcome<Images> {
    let pixels = read_idx(&folder.join(format!("{part}-images-idx3-ubyte.gz")), 3)?;
    let labels = read_idx(&folder.join(format!("{part}-labels-idx1-ubyte.gz")), 1)?;
    if pixels.len() != PIXELS * labels.len() {
        return Err(format!("the {part} files do not hold one 28 x 28 image for each label").into());
    }
    Ok(Images {
        pixels: DMatrix::from_iterator(
            PIXELS,
            labels.len(),
            // The root brings out the detail of dark fabric.
            pixels.into_iter().map(|pixel| (f32::from(pixel) / 255.0).sqrt()),
        ),
        labels: labels.into_iter().map(usize::from).collect(),
    })
}

/// The values of an IDX file of bytes, whose header is a magic number and the size of each dimension.
fn read_idx(path: &Path, dimensions: u8) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| GzDecoder::new(file).read_to_end(&mut bytes));
    read.map_err(|error| format!("{}: {error}", path.display()))?;
    let values = bytes
        .strip_prefix(&[0, 0, 8, dimensions])
        .and_then(|rest| rest.get(4 * usize::from(dimensions)..));
    Ok(values.ok_or_else(|| format!("{} is not an IDX file of bytes", path.display()))?.to_vec())
}
