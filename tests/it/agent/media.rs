//! Images and PDFs on their way to the model.

use std::io::Cursor;

use base64::Engine;
use image::{ImageFormat, RgbImage};

use crate::support::*;

const PDF: &[u8] = b"%PDF-1.4\n\0\n%%EOF\n";

fn png(image: &RgbImage) -> Vec<u8> {
    let mut bytes = Vec::new();
    image.write_to(&mut Cursor::new(&mut bytes), ImageFormat::Png).unwrap();
    bytes
}

/// The last image of a request to Anthropic.
fn sent_image(request: &Request) -> Vec<u8> {
    let (_, rest) = request.raw.rsplit_once("\"data\":\"").expect("an image");
    base64::engine::general_purpose::STANDARD.decode(rest.split('"').next().unwrap()).unwrap()
}

#[test]
fn a_wide_image_is_scaled_down_and_a_small_one_is_sent_as_it_is() {
    let world = World::new();
    let small = png(&RgbImage::new(30, 20));
    world.write("small.png", &small);
    world.write(
        world.remote("box").path("wide.png"),
        png(&RgbImage::from_pixel(9000, 90, [200, 0, 0].into())),
    );
    let run = world.run([view("small.png"), view("wide.png").on("box")]);
    assert_eq!(sent_image(&run.requests[1]), small);
    let scaled = image::load_from_memory(&sent_image(&run.requests[2])).unwrap().to_rgb8();
    assert_eq!((scaled.dimensions(), scaled.get_pixel(5, 5).0), ((2000, 20), [200, 0, 0]));
    assert_has(&run.results[1].text, "scaled down from 9000x90 to 2000x20");
}

#[test]
fn a_heavy_attachment_is_compressed_and_a_damaged_one_is_named() {
    let world = World::new();
    let mut random = fastrand::Rng::with_seed(3);
    world.write(
        "noise.png",
        png(&RgbImage::from_fn(1300, 1100, |_, _| [(); 3].map(|()| random.u8(..)).into())),
    );
    let sent = sent_image(&world.prompt("see @noise.png").run().requests[0]);
    assert!(sent.len() < 3 << 20 && image::guess_format(&sent).unwrap() == ImageFormat::Jpeg);

    world.write("broken.png", &png(&RgbImage::new(9000, 9))[..60]);
    let run = world.prompt("see @broken.png").script([view("broken.png")]).run();
    assert_eq!(run.last_request().images(), 0);
    assert!(run.results[0].is_error);
    for told in [&run.stderr, &run.requests[0].latest, &run.results[0].text] {
        assert_has(told, "cannot be scaled down");
    }
}

#[test]
fn a_dragged_screenshot_attaches_with_or_without_an_at_sign() {
    let world = World::new();
    let path = world.write("~/Screenshot at 9.41\u{202f}AM (2).png", png(&RgbImage::new(3, 2)));
    let path = path.to_str().unwrap();
    let escaped = path.replace(' ', "\\ ").replace('(', "\\(").replace(')', "\\)");
    let retyped = format!("@\"{}\"", path.replace('\u{202f}', " "));
    for written in [escaped.clone(), format!("@{escaped}"), format!("'{path}'"), retyped] {
        for message in [format!("what is {written} ?"), format!("{written} what is it?")] {
            assert_eq!(world.prompt(&message).run().requests[0].images(), 1, "{message}");
        }
    }
    world.write("~/private.txt", "PRIVATE-WORDS");
    let run = world.prompt(&format!("see {}/private.txt and `{escaped}`", world.home.display())).run();
    assert_lacks(&run.requests[0].raw, "PRIVATE-WORDS");
    assert_eq!(run.requests[0].images(), 0);
}

#[test]
fn a_pdf_goes_to_a_model_that_reads_them_and_otherwise_the_result_names_a_way() {
    let world = World::new();
    world.write("paper.pdf", PDF);
    world.set_env("OPENAI_API_KEY", "sk-invented-for-tests");
    world.set_env("OPENAI_BASE_URL", format!("{}/v1", world.model.url));
    let data = base64::engine::general_purpose::STANDARD.encode(PDF);
    let run_with =
        |model: &str| world.prompt("see @paper.pdf").model(model).script([view("paper.pdf")]).run();
    for (model, kind) in
        [("claude-sonnet-5", "document"), ("gpt-5.5", "input_file"), ("test/gemini-3", "file")]
    {
        let sent = run_with(model).last_request().raw.clone();
        assert_eq!(sent.matches(&format!("\"type\":\"{kind}\"")).count(), 2, "{model}");
        assert_eq!(sent.matches(&data).count(), 2, "{model}");
    }
    let run = run_with("test/qwen3");
    assert_lacks(&run.last_request().raw, &data);
    assert_has(&run.requests[0].latest, "pdftotext");
    assert_has(&run.results[0].text, "pdftotext");
}
