//! From bytes to UTF-8, in one pass.

use alloc::vec::Vec;
use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

/// How much the detector sees, from the first byte that is not ASCII.
const SAMPLE_BYTES: u64 = 1 << 18;

type Decoder<R> = DecodeReaderBytes<Chain<Cursor<Vec<u8>>, BufReader<R>>, Vec<u8>>;

/// ASCII is the same in all the encodings, so the choice waits for the first byte that is not.
pub(super) struct Decoded<R> {
    ascii: Option<BufReader<R>>,
    rest: Option<Decoder<R>>,
    stated: Option<&'static Encoding>,
    /// What a file that is not Unicode is taken to be, in place of the detector's guess.
    likely: Option<&'static Encoding>,
    /// The encoding, once it is known not to be Unicode.
    pub legacy: Option<&'static Encoding>,
}

impl<R: Read> Decoded<R> {
    pub fn new(
        source: R,
        stated: Option<&'static Encoding>,
        likely: Option<&'static Encoding>,
    ) -> Self {
        Self { ascii: Some(BufReader::new(source)), rest: None, stated, likely, legacy: None }
    }

    fn decode(&mut self, mut source: BufReader<R>) -> io::Result<Decoder<R>> {
        let mut sample = Vec::new();
        let is_all =
            (source.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)? as u64) < SAMPLE_BYTES;
        let marked = Encoding::for_bom(&sample).map(|(encoding, _)| encoding);
        let encoding = marked.or(self.stated).unwrap_or_else(|| {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(&sample, is_all);
            let guess = detector.guess(None, Utf8Detection::Allow);
            self.likely.filter(|_| guess != UTF_8).unwrap_or(guess)
        });
        self.legacy = Some(encoding).filter(|encoding| encoding.output_encoding() != UTF_8);
        // UTF-8 passes through unchecked, so that a bad byte is refused by its line and column.
        let mut builder = DecodeReaderBytesBuilder::new();
        builder
            .encoding(Some(encoding).filter(|&encoding| encoding != UTF_8))
            .utf8_passthru(true)
            .strip_bom(true);
        Ok(builder.build(Cursor::new(sample).chain(source)))
    }
}

impl<R: Read> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(source) = self.ascii.as_mut().filter(|_| self.stated.is_none()) {
            let bytes = source.fill_buf()?;
            let len = Encoding::ascii_valid_up_to(bytes);
            // The start of a line stays with the rest, since the detector goes by neighbouring letters.
            let len = if len == bytes.len() {
                len
            } else {
                bytes[..len].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)
            };
            if len > 0 || bytes.is_empty() {
                return source.take(len as u64).read(buffer);
            }
        }
        if let Some(source) = self.ascii.take() {
            self.rest = Some(self.decode(source)?);
        }
        self.rest.as_mut().map_or(Ok(0), |rest| rest.read(buffer))
    }
}
