//! Passages a second through myco's MiniLM, candle's stock BERT and ONNX Runtime.
//!
//! `MYCO_BENCH_PYTHON` names a Python that has onnxruntime, numpy and huggingface_hub.
//! `-- alone` runs only what myco would use on this processor, for a profiler.

#[path = "../../src/semantic/embed/minilm/mod.rs"]
mod minilm;
#[path = "../../src/semantic/embed/stock.rs"]
mod stock;

use std::io::Write;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use minilm::{Arithmetic, MiniLm};
use stock::{Stock, cosine};

const PASSAGES: usize = 128;
const ROUNDS: usize = 3;
const WORDS: &str = "the a of to when every server request file restart cache retry database backup branch \
    merge compile error timeout queue worker deploy rollback index search memory token parse_config \
    nginx latency. returns, before after should never";

#[derive(Deserialize)]
struct Measurement {
    name: String,
    /// Of the quickest round.
    seconds: f64,
    vectors: Vec<Vec<f32>>,
}

fn main() -> Result<()> {
    let passages = passages();
    let passages: Vec<_> = passages.iter().map(String::as_str).collect();
    let stock = Stock::load()?;
    let tokens = passages.iter().map(|text| stock.tokens(text)).collect::<Result<Vec<_>>>()?;
    let mean_tokens = tokens.iter().map(Vec::len).sum::<usize>() / PASSAGES;
    let cores = std::thread::available_parallelism()?;
    println!("{PASSAGES} passages of about {mean_tokens} tokens, {cores} cores, best of {ROUNDS} rounds");

    let arithmetics = Arithmetic::available();
    if std::env::args().any(|argument| argument == "alone") {
        let seconds = myco(arithmetics[0], &passages)?.seconds;
        println!("{:.1} passages/s", PASSAGES as f64 / seconds);
        return Ok(());
    }
    let onnx = onnx_runtime(&tokens)?;
    let ours = arithmetics.into_iter().map(|arithmetic| myco(arithmetic, &passages));
    let mut measurements = ours.collect::<Result<Vec<_>>>()?;
    measurements
        .push(measure("stock BertModel", || passages.iter().map(|text| stock.embed(text)).collect())?);
    println!("\n{:<44}{:>12}{:>12}{:>16}", "", "passages/s", "of ONNX's", "lowest cosine");
    for Measurement { name, seconds, vectors } in measurements.iter().chain([&onnx]) {
        let cosines = vectors.iter().zip(&onnx.vectors).map(|(ours, theirs)| cosine(ours, theirs));
        let (rate, ratio, lowest) =
            (PASSAGES as f64 / seconds, onnx.seconds / seconds, cosines.fold(1.0, f32::min));
        println!("{name:<44}{rate:>12.1}{ratio:>12.2}{lowest:>16.6}");
        ensure!(lowest >= 0.999, "{name} disagrees with ONNX Runtime");
    }
    Ok(())
}

fn passages() -> Vec<String> {
    let words: Vec<_> = WORDS.split_whitespace().collect();
    let mut random = fastrand::Rng::with_seed(5);
    let mut passage = |_| {
        let length = random.usize(55..105);
        (0..length).map(|_| words[random.usize(..words.len())]).collect::<Vec<_>>().join(" ")
    };
    (0..PASSAGES).map(&mut passage).collect()
}

fn myco(arithmetic: Arithmetic, passages: &[&str]) -> Result<Measurement> {
    let name = format!("myco, {arithmetic:?}");
    let start = Instant::now();
    let model = MiniLm::load(arithmetic)?;
    println!("{name}: loads in {:.0?}", start.elapsed());
    measure(&name, || {
        let mut vectors = vec![Vec::new(); passages.len()];
        model.embed_each(passages, &|| false, |index, vector| vectors[index] = vector.into())?;
        Ok(vectors)
    })
}

fn measure(name: &str, embed: impl Fn() -> Result<Vec<Vec<f32>>>) -> Result<Measurement> {
    let mut best = Measurement { name: name.into(), seconds: f64::INFINITY, vectors: Vec::new() };
    for _ in 0..ROUNDS {
        let start = Instant::now();
        best.vectors = embed()?;
        best.seconds = best.seconds.min(start.elapsed().as_secs_f64());
    }
    Ok(best)
}

/// It is given tokens, so unlike the others it does not pay for the tokenizer.
fn onnx_runtime(tokens: &[Vec<u32>]) -> Result<Measurement> {
    const ADVICE: &str = "set MYCO_BENCH_PYTHON to a Python that has onnxruntime, numpy and huggingface_hub";
    let mut input = tempfile::NamedTempFile::new()?;
    input.write_all(&serde_json::to_vec(tokens)?)?;
    let python = std::env::var_os("MYCO_BENCH_PYTHON").unwrap_or_else(|| "python3".into());
    let mut command = Command::new(python);
    command.args(["-c", include_str!("onnx_runtime.py")]).arg(input.path()).arg(ROUNDS.to_string());
    let output = command.output().with_context(|| format!("cannot start Python; {ADVICE}"))?;
    ensure!(output.status.success(), "{}{ADVICE}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}
