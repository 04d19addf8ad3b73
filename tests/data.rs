//! The forms in which users hold their data.

mod support;

use perceptra::prelude::*;
use support::{assert_close, worked_network};

const ROWS: [[f64; 2]; 3] = [[2.0, 3.0], [0.0, 3.0], [0.0, 0.0]];
/// What the worked network makes of them, by hand.
const RESULTS: [f64; 9] = [1.48, 0.82, -1.02, 1.92, 1.24, -1.56, 0.3, 0.23, -0.09];

#[test]
fn tables_of_rows_go_in_and_come_out() {
    let (network, nested) = (worked_network::<f64>(), Vec::from(ROWS.map(Vec::from)));
    let matrix = DMatrix::from_row_slice(3, 2, ROWS.as_flattened());
    assert_close(&network.forward_rows(&matrix).unwrap().transpose(), &RESULTS);
    assert_close(&network.forward_rows(&ROWS).unwrap().concat(), &RESULTS);
    let outputs = network.forward_rows(&nested).unwrap();
    assert_close(&outputs.concat(), &RESULTS);
    assert_eq!(metrics::labels(&outputs).unwrap(), [0, 0, 0]);
    assert!(network.forward_rows(&nested[..0]).unwrap().is_empty());

    let data = Dataset::from_rows(&nested, &outputs).unwrap();
    assert_eq!(data.to_inputs(), matrix.transpose());
    assert_close(&data.to_targets().unwrap(), &RESULTS);
}

#[test]
fn ragged_rows_are_refused() {
    let rows = vec![vec![1.0, 2.0], vec![3.0]];
    for outcome in [
        worked_network().forward_rows(&rows).map(drop),
        Dataset::from_rows(&rows, &[0, 1]).map(drop),
        Dataset::from_slice(&[1.0, 2.0], 1, &rows).map(drop),
    ] {
        assert!(matches!(outcome, Err(Error::Ragged { sample: 1, expected: 2, found: 1 })));
    }
}

#[test]
#[cfg(feature = "ndarray")]
fn arrays_go_in_and_come_out_in_any_memory_order() {
    use perceptra::ndarray::{arr1, arr2, s};

    let reversed = arr2(&[[0.0, 0.0, 2.0], [0.0, 3.0, 3.0]]);
    for table in [arr2(&ROWS).view(), reversed.slice(s![.., ..;-1]).reversed_axes()] {
        let outputs = worked_network().forward_rows(&table).unwrap();
        assert_eq!(outputs.dim(), (3, 3));
        assert_close(&outputs, &RESULTS);
        assert_eq!(metrics::rmse(&outputs, &outputs).unwrap(), 0.0);
        let (labels, values) = (arr1(&[1_u8, 0, 2]), table.column(1));
        assert_eq!(Dataset::from_rows(&table, &labels).unwrap().to_labels().unwrap(), [1, 0, 2]);
        let data = Dataset::from_rows(&table, &values).unwrap();
        assert_eq!(data.to_targets().unwrap(), dmatrix![3.0, 3.0, 0.0]);
    }
}

#[test]
fn labels_are_whole_numbers_of_any_usual_type() {
    let x = [0.0_f32; 2];
    for data in [
        Dataset::from_slice(&x, 1, &[1_u8, 0]),
        Dataset::from_slice(&x, 1, &[1_i64, 0]),
        Dataset::from_slice(&x, 1, &[true, false]),
    ] {
        assert_eq!(data.unwrap().to_labels().unwrap(), [1, 0]);
    }
    assert!(matches!(
        Dataset::from_slice(&x, 1, &[1, -1]),
        Err(Error::InvalidData { sample: 1, .. })
    ));
    assert_eq!(metrics::accuracy(&[1, 1], &[1_u8, 0]).unwrap(), 0.5);
}

#[test]
fn a_copy_keeps_samples_weights_and_gaps() -> Result<(), Error> {
    fn subset() -> Result<Dataset<'static, f64>, Error> {
        let (x, y, weights) =
            (vec![1.0, 2.0, 3.0, 4.0], vec![0.0, f64::NAN, 9.0, 0.0], vec![3.0, 1.0, 1.0, 1.0]);
        Ok(Dataset::from_slice(&x, 1, &WithMissing(y))?
            .with_weights(&weights)?
            .subset(&[3, 1, 0])?
            .into_owned())
    }
    let network = support::pass_through::<f32>(1, Identity);
    assert_eq!(network.loss(&subset()?.cast()?, &MeanAbsoluteError)?, 1.75);
    let (kept, held_out) = subset()?.split(0.3, 0)?;
    assert_eq!((kept.len(), held_out.len()), (2, 1));
    let too_large = Dataset::from_slice(&[1e300], 1, &[0])?.cast::<f32>();
    assert!(matches!(too_large, Err(Error::NonFiniteData { .. })));
    Ok(())
}
