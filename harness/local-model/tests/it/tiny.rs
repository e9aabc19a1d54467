//! A SmolLM3 of random weights and one token a byte, saved as on the hub.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use serde_json::json;
use tokenizers::models::bpe::{BPE, Vocab};
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::{AddedToken, Tokenizer};

const MARKS: &str =
    "<|im_start|> <|im_end|> <think> </think> <tool_call> </tool_call> <tool_response> </tool_response>";
const HIDDEN: usize = 32;
const LAYERS: usize = 2;

pub fn save(dir: &Path) {
    let mut bytes: Vec<_> = ByteLevel::alphabet().into_iter().map(String::from).collect();
    bytes.sort();
    let vocab: Vocab = bytes.into_iter().zip(0..).collect();
    let mut tokenizer = Tokenizer::new(BPE::builder().vocab_and_merges(vocab, Vec::new()).build().unwrap());
    let byte_level = ByteLevel::new(false, false, false);
    tokenizer.with_pre_tokenizer(Some(byte_level)).with_decoder(Some(byte_level));
    tokenizer.add_tokens(MARKS.split(' ').map(|mark| AddedToken::from(mark, mark.starts_with("<|")))).unwrap();
    let vocab_size = tokenizer.get_vocab_size(true);

    let mut random = fastrand::Rng::with_seed(7);
    let mut matrix = |rows, columns, scale: f32| {
        let values = (0..rows * columns).map(|_| (random.f32() - 0.5) * scale).collect();
        Tensor::from_vec(values, (rows, columns), &Device::Cpu).unwrap()
    };
    let ones = Tensor::ones(HIDDEN, DType::F32, &Device::Cpu).unwrap();
    // Marks score zero, so that the model never picks one and writes until it is stopped.
    let embedding = Tensor::cat(&[matrix(256, HIDDEN, 1.0), matrix(vocab_size - 256, HIDDEN, 0.0)], 0).unwrap();
    let mut tensors = vec![("embed_tokens".to_owned(), embedding), ("norm".to_owned(), ones.clone())];
    for layer in 0..LAYERS {
        let norms = ["input_layernorm", "post_attention_layernorm"].map(|name| (name, ones.clone()));
        let square = ["self_attn.q_proj", "self_attn.o_proj", "mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"];
        let square = square.map(|name| (name, matrix(HIDDEN, HIDDEN, 1.0)));
        let narrow = ["self_attn.k_proj", "self_attn.v_proj"].map(|name| (name, matrix(HIDDEN / 2, HIDDEN, 1.0)));
        let all = norms.into_iter().chain(square).chain(narrow);
        tensors.extend(all.map(|(name, tensor)| (format!("layers.{layer}.{name}"), tensor)));
    }
    let stored = |(name, tensor): (_, Tensor)| (format!("model.{name}.weight"), tensor.to_dtype(DType::BF16).unwrap());
    let tensors: HashMap<_, _> = tensors.into_iter().map(stored).collect();

    let config = json!({
        "model_type": "smollm3", "vocab_size": vocab_size, "hidden_size": HIDDEN, "intermediate_size": HIDDEN,
        "num_hidden_layers": LAYERS, "num_attention_heads": 2, "num_key_value_heads": 1,
        "max_position_embeddings": 16_384, "rope_theta": 10_000.0, "rms_norm_eps": 1e-6,
    });
    std::fs::create_dir_all(dir).unwrap();
    std::fs::write(dir.join("config.json"), config.to_string()).unwrap();
    tokenizer.save(dir.join("tokenizer.json"), false).unwrap();
    candle_core::safetensors::save(&tensors, dir.join("model.safetensors")).unwrap();
}
