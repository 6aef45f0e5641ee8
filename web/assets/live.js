// Only `anvil serve` adds this to a page.
{
  const shown = document.currentScript.dataset.version;
  setInterval(async () => {
    // The server may have stopped, and may come back.
    const answer = document.hidden ? null : await fetch('/_version').catch(() => null);
    if (answer?.ok && await answer.text() !== shown) location.reload();
  }, 700);
}
