//! Finite decimal numbers, and arithmetic on them that is exact or can be rounded as if it were.

use std::cmp::Ordering;
use std::iter::repeat_n;

use malachite_bigint::{BigInt, Sign};

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Ceiling,
    Down,
    Floor,
    HalfDown,
    HalfEven,
    HalfUp,
    Up,
    ZeroFiveUp,
}

/// What has become of the digits that did not fit.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Nothing,
    Zeros,
    Value,
}

#[derive(Clone)]
pub struct Number {
    pub is_negative: bool,
    /// At least one, and no zero in front of another.
    pub digits: String,
    pub exponent: i64,
}

impl Rounding {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.strip_prefix("ROUND_")? {
            "HALF_EVEN" => Self::HalfEven,
            "HALF_UP" => Self::HalfUp,
            "HALF_DOWN" => Self::HalfDown,
            "CEILING" => Self::Ceiling,
            "DOWN" => Self::Down,
            "FLOOR" => Self::Floor,
            "UP" => Self::Up,
            "05UP" => Self::ZeroFiveUp,
            _ => return None,
        })
    }
}

impl Number {
    pub fn whole(number: i64) -> Self {
        Self {
            is_negative: number < 0,
            digits: itoa::Buffer::new().format(number.unsigned_abs()).into(),
            exponent: 0,
        }
    }

    /// Only a sign, digits and a point.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let written = || whole.bytes().chain(fraction.bytes());
        (written().next().is_some() && written().all(|byte| byte.is_ascii_digit())).then_some(())?;
        let mut digits: String = written().skip_while(|digit| *digit == b'0').map(char::from).collect();
        if digits.is_empty() {
            digits.push('0');
        }
        Some(Self { is_negative: text.starts_with('-'), digits, exponent: -(fraction.len() as i64) })
    }

    pub fn is_zero(&self) -> bool {
        self.digits.starts_with('0')
    }

    /// How many digits come before the point, less any zeros that come right after it.
    pub fn magnitude(&self) -> i64 {
        self.exponent + self.digits.len() as i64
    }

    pub fn negated(self) -> Self {
        Self { is_negative: !self.is_negative, ..self }
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let sign = |number: &Self| i8::from(!number.is_zero()) * if number.is_negative { -1 } else { 1 };
        let by_size = || {
            let digits = [self, other].map(|number| number.digits.trim_end_matches('0'));
            self.magnitude().cmp(&other.magnitude()).then_with(|| digits[0].cmp(digits[1]))
        };
        match (sign(self), sign(other)) {
            (1, 1) => by_size(),
            (-1, -1) => by_size().reverse(),
            (own, others) => own.cmp(&others),
        }
    }

    pub fn add(&self, other: &Self, rounding: Rounding) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        let (own, others) =
            (self.shifted(self.exponent - exponent)?, other.shifted(other.exponent - exponent)?);
        let is_alike = self.is_negative == other.is_negative;
        let sum = if is_alike { own + others } else { own - others };
        let is_negative = match sum.sign() {
            Sign::NoSign if !is_alike => rounding == Rounding::Floor,
            sign => self.is_negative != (sign == Sign::Minus),
        };
        Some(Self { is_negative, digits: digits_of(&sum), exponent })
    }

    pub fn multiply(&self, other: &Self) -> Option<Self> {
        let digits = digits_of(&(self.shifted(0)? * other.shifted(0)?));
        let exponent = self.exponent + other.exponent;
        Some(Self { is_negative: self.is_negative != other.is_negative, digits, exponent })
    }

    /// A quotient that does not end gets more than `precision` digits, and then a 1 for the rest.
    pub fn divide(&self, other: &Self, precision: usize) -> Option<Self> {
        (!other.is_zero()).then_some(())?;
        let is_negative = self.is_negative != other.is_negative;
        let ideal = self.exponent - other.exponent;
        if self.is_zero() {
            return Some(Self { is_negative, digits: self.digits.clone(), exponent: ideal });
        }
        let extra = (precision + 1 + other.digits.len()).saturating_sub(self.digits.len()) as i64;
        let (dividend, divisor) = (self.shifted(extra)?, other.shifted(0)?);
        let quotient = &dividend / &divisor;
        let mut result = Self { is_negative, digits: digits_of(&quotient), exponent: ideal - extra };
        if quotient * divisor == dividend {
            while result.exponent < ideal && result.digits.ends_with('0') {
                result.digits.pop();
                result.exponent += 1;
            }
        } else {
            result.digits.push('1');
            result.exponent -= 1;
        }
        Some(result)
    }

    pub fn round(&mut self, precision: usize, rounding: Rounding) -> Loss {
        let excess = self.digits.len().saturating_sub(precision);
        let loss = self.rescale(self.exponent + excess as i64, rounding);
        // Nines have been carried.
        if self.digits.len() > precision {
            self.digits.pop();
            self.exponent += 1;
        }
        loss
    }

    pub fn rescale(&mut self, exponent: i64, rounding: Rounding) -> Loss {
        let dropped = exponent - std::mem::replace(&mut self.exponent, exponent);
        if self.is_zero() {
            return Loss::Nothing;
        } else if dropped <= 0 {
            self.digits.extend(repeat_n('0', -dropped as usize));
            return Loss::Nothing;
        }
        let digits = self.digits.as_bytes();
        let (kept, first, has_more) = match digits.len().checked_sub(dropped as usize) {
            Some(kept) => (kept, digits[kept], digits[kept + 1..].iter().any(|digit| *digit != b'0')),
            None => (0, b'0', true),
        };
        let last = digits[..kept].last().copied().unwrap_or(b'0');
        let against_half = first.cmp(&b'5').then(has_more.cmp(&false));
        let goes_up = match rounding {
            Rounding::Ceiling => !self.is_negative,
            Rounding::Down => false,
            Rounding::Floor => self.is_negative,
            Rounding::HalfDown => against_half.is_gt(),
            Rounding::HalfEven => against_half.then((last % 2).cmp(&0)).is_gt(),
            Rounding::HalfUp => against_half.is_ge(),
            Rounding::Up => true,
            Rounding::ZeroFiveUp => matches!(last, b'0' | b'5'),
        };
        let is_exact = first == b'0' && !has_more;
        self.digits.truncate(kept);
        if goes_up && !is_exact {
            self.increment();
        } else if kept == 0 {
            self.digits.push('0');
        }
        if is_exact { Loss::Zeros } else { Loss::Value }
    }

    fn increment(&mut self) {
        let before_nines = self.digits.trim_end_matches('9').len();
        let nines = self.digits.len() - before_nines;
        self.digits.truncate(before_nines);
        let last = self.digits.pop().unwrap_or('0');
        self.digits.push(char::from(last as u8 + 1));
        self.digits.extend(repeat_n('0', nines));
    }

    /// The digits, and that many zeros.
    fn shifted(&self, zeros: i64) -> Option<BigInt> {
        let number = match self.digits.parse::<u64>() {
            Ok(small) => BigInt::from(small),
            Err(_) => self.digits.parse().ok()?,
        };
        Some(if zeros == 0 { number } else { number * BigInt::from(10).pow(zeros as u32) })
    }
}

fn digits_of(number: &BigInt) -> String {
    match i64::try_from(number) {
        Ok(small) => Number::whole(small).digits,
        Err(_) => number.magnitude().to_string(),
    }
}
