const start = Date.UTC(2026, 0, 1);
const stamps = Array.from({ length: 80000 }, (_, i) => new Date(start + i * 37 * 60e3).toISOString());
const months = {};
for (const stamp of stamps) {
  const when = new Date(stamp);
  if (when.getUTCDay() % 6 !== 0 && when.getUTCHours() >= 9 && when.getUTCHours() < 17) {
    const month = `${when.getUTCFullYear()}-${String(when.getUTCMonth() + 1).padStart(2, "0")}`;
    months[month] = (months[month] ?? 0) + Math.floor((when - start) / 864e5);
  }
}
const ranked = Object.entries(months).sort((a, b) => b[1] - a[1]);
console.log(`${ranked.length} ${ranked[0][0]} ${ranked.reduce((sum, [, days]) => sum + days, 0)}`);
