// Times, which are in microseconds, in words.

/** @param {number} micros @returns {[scale: number, unit: string]} */
function unitOf(micros) {
  if (micros >= 1e6) return [1e6, "s"];
  return micros >= 1e3 ? [1e3, "ms"] : [1, "µs"];
}

/** @param {number} micros @param {number} precision the smallest difference that must show */
export function formatTime(micros, precision = micros / 100) {
  const [scale, unit] = unitOf(micros);
  const decimals = Math.min(9, Math.max(0, Math.ceil(-Math.log10(precision / scale))));
  return `${Number((micros / scale).toFixed(decimals))} ${unit}`;
}
