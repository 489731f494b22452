//! Makes images and PDFs fit for the model. This is done in the agent process, so that a host needs no
//! image decoder and sends each file as it is.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, RgbImage};

use crate::base::text;
use crate::tool::Image;

/// Providers take 5 MiB of base64.
const MAX_IMAGE_BYTES: usize = 5 * 1024 * 1024 / 4 * 3;
/// Anthropic refuses a longer side once a request has many images, and no model sees much finer than this.
const MAX_SIDE: u32 = 2000;
/// A small file can state a size whose pixels would fill the memory.
const MAX_DECODED_BYTES: u64 = 512 << 20;
const JPEG_QUALITY: u8 = 80;
const MAX_PDF_BYTES: usize = 10 << 20;

/// Models whose providers read a PDF that is sent with the request, by a part of their id.
const PDF_READERS: [&str; 4] = ["claude", "gemini", "gpt-4", "gpt-5"];
const PDF_ADVICE: &str = "Read it in bash with `pdftotext -layout FILE -`, or make images of its pages to view \
with `pdftoppm -png FILE page`";

/// What became of one file.
pub struct Change {
    /// A sentence for the model.
    pub text: String,
    pub is_left_out: bool,
}

/// Scales down each of `files` that is too large, and removes each that cannot be sent to this model.
pub fn fit(files: &mut Vec<Image>, model: &str) -> Vec<Change> {
    let mut changes = Vec::new();
    files.retain_mut(|file| {
        let outcome = if file.is_pdf() { check_pdf(file, model) } else { scale_down(file) };
        let kind = if file.is_pdf() { "PDF" } else { "image" };
        match outcome {
            Ok(None) => true,
            Ok(Some(text)) => {
                changes.push(Change { text, is_left_out: false });
                true
            }
            Err(error) => {
                changes
                    .push(Change { text: format!("The {kind} is left out: {error:#}."), is_left_out: true });
                false
            }
        }
    });
    changes
}

fn check_pdf(file: &Image, model: &str) -> Result<Option<String>> {
    let model = model.to_lowercase();
    ensure!(
        PDF_READERS.iter().any(|reader| model.contains(reader)),
        "this model cannot be sent one. {PDF_ADVICE}"
    );
    let limit = text::size(MAX_PDF_BYTES as u64);
    ensure!(file.base64.len() / 4 * 3 <= MAX_PDF_BYTES, "it is over {limit}. {PDF_ADVICE}");
    Ok(None)
}

/// Says what was done, unless the image was fine as it was.
fn scale_down(file: &mut Image) -> Result<Option<String>> {
    let bytes = BASE64.decode(&file.base64).context("it is damaged")?;
    let size = imagesize::blob_size(&bytes).context("it is damaged")?;
    if bytes.len() <= MAX_IMAGE_BYTES && size.width.max(size.height) <= MAX_SIDE as usize {
        return Ok(None);
    }
    let original = decode(&bytes).context("it is too large to send, and cannot be scaled down")?;
    let (width, height) = (original.width(), original.height());
    let scaled = if width.max(height) > MAX_SIDE { original.thumbnail(MAX_SIDE, MAX_SIDE) } else { original };

    // Text in a screenshot stays sharper in a PNG, so that is tried first for all but photographs.
    let mut encoded = Vec::new();
    let mut media_type = "image/png";
    if file.media_type != "image/jpeg" {
        scaled.write_to(Cursor::new(&mut encoded), ImageFormat::Png)?;
    }
    if encoded.is_empty() || encoded.len() > MAX_IMAGE_BYTES {
        encoded.clear();
        media_type = "image/jpeg";
        JpegEncoder::new_with_quality(&mut encoded, JPEG_QUALITY).encode_image(&on_white(&scaled))?;
    }
    ensure!(encoded.len() <= MAX_IMAGE_BYTES, "it is too large even as a JPEG; make a smaller copy first");
    *file = Image { media_type: media_type.into(), base64: BASE64.encode(encoded) };

    if (scaled.width(), scaled.height()) == (width, height) {
        return Ok(Some("The image was compressed to fit.".into()));
    }
    let now = format!("{}x{}", scaled.width(), scaled.height());
    Ok(Some(format!(
        "The image was scaled down from {width}x{height} to {now}; crop it to see finer detail."
    )))
}

fn decode(bytes: &[u8]) -> Result<DynamicImage> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    ensure!(decoder.total_bytes() <= MAX_DECODED_BYTES, "it has too many pixels; make a smaller copy first");
    // A phone stores a photograph on its side and notes the turn, and that note will not be in the copy.
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// A JPEG has no transparency. Dropping it would leave black behind what is often black text.
fn on_white(image: &DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.to_rgb8();
    }
    let source = image.to_rgba8();
    RgbImage::from_fn(source.width(), source.height(), |x, y| {
        let [red, green, blue, alpha] = source.get_pixel(x, y).0.map(u32::from);
        image::Rgb([red, green, blue].map(|colour| ((colour * alpha + 255 * (255 - alpha)) / 255) as u8))
    })
}
