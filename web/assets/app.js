'use strict';

const root = document.documentElement;
root.classList.add('scripted');

// Storage is refused to local files in some browsers; the theme then lasts for one page.
try { root.dataset.theme = localStorage.getItem('anvil-theme') ?? ''; } catch {}

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.dataset.theme = dark ? 'light' : 'dark';
  try { localStorage.setItem('anvil-theme', root.dataset.theme); } catch {}
}

// Text only ever enters a page as text nodes.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const words = name => name.replace(/[-_]/g, ' ').replace(' api ', ' API ');
const chip = name => name ? element('span', { className: 'chip ' + name }, words(name)) : '';

// An item of a list has fields to filter and sort by, text to search, and a row to show.

function itemsOfTable(table) {
  const heads = [...table.tHead.rows[0].cells];
  return [...table.tBodies[0].rows].map(row => {
    const cells = Object.fromEntries(heads.map((head, i) => [head.dataset.sort, row.cells[i].textContent]));
    return { fields: { ...cells, ...row.dataset }, text: [...row.cells].map(cell => cell.textContent).join(' ').toLowerCase(), row: () => row };
  });
}

function itemsOfFindings(rows) {
  return rows.map(values => {
    const [order, id, target, title, status, groups, evidence, severity, created, pattern, technique, module, place] = values;
    const row = () => element('tr', {},
      element('td', { className: 'lead' }, element('a', { href: `targets/${target}/${id}.html` }, title), element('small', {}, `${id} ${place}`)),
      element('td', {}, chip(severity)),
      element('td', {}, element('span', { className: 'rung ' + evidence }, words(evidence))),
      element('td', {}, chip(status)),
      element('td', { className: 'date' }, created));
    const text = values.slice(1).toSpliced(4, 1).join(' ').toLowerCase();
    return { order: +order, fields: { target, title, status, evidence, severity, created, pattern, technique, module }, groups: groups.split(' '), text, row };
  }).sort((a, b) => a.order - b.order);
}

const pageSize = 100;

// The address holds all of a list's state, so that a view can be bookmarked and gone back to.
function list(section) {
  const form = section.querySelector('form'), table = section.querySelector('table'), pager = section.querySelector('.pager');
  const items = section.dataset.rows ? itemsOfFindings(window.anvilFindings) : itemsOfTable(table);
  const controls = [...form.elements], facets = controls.filter(control => control.name !== 'q');
  const heads = [...table.querySelectorAll('th[data-sort]')];
  const state = new URLSearchParams(location.search);

  // A menu that the page fills in is in a meaningful order, which sorting follows.
  const orders = new Map();
  for (const menu of form.querySelectorAll('select')) {
    const listed = [...menu.options].map(option => option.value);
    if (listed.length > 1) orders.set(menu.name, listed);
    const values = listed.length > 1 ? [] : items.map(item => item.fields[menu.name]);
    for (const value of [...new Set([...values, state.get(menu.name)])].filter(v => v && !listed.includes(v)).sort()) menu.add(new Option(value, value));
  }

  function sorted(found) {
    const sort = state.get('sort') ?? '', key = sort.replace(/^-/, ''), sign = sort === key ? 1 : -1;
    for (const head of heads) head.ariaSort = head.dataset.sort !== key ? null : sign > 0 ? 'ascending' : 'descending';
    if (!heads.some(head => head.dataset.sort === key)) return found;
    const numeric = items.every(item => item.fields[key] !== '' && !isNaN(item.fields[key]));
    const value = text => orders.has(key) ? orders.get(key).indexOf(text) : numeric ? +text : text.toLowerCase();
    return found.map(item => [value(item.fields[key]), item]).sort(([a], [b]) => sign * ((a > b) - (a < b))).map(([, item]) => item);
  }

  function show() {
    const terms = (state.get('q') ?? '').toLowerCase().split(/\s+/).filter(Boolean);
    const wanted = facets.map(facet => [facet.name, state.get(facet.name)]).filter(([, value]) => value);
    const found = sorted(items.filter(item => terms.every(term => item.text.includes(term)) &&
      wanted.every(([name, value]) => item.fields[name] === value || name === 'status' && item.groups?.includes(value))));
    const pages = Math.max(1, Math.ceil(found.length / pageSize)), page = Math.min(pages, Math.max(1, parseInt(state.get('page')) || 1));
    const first = (page - 1) * pageSize, shown = found.slice(first, first + pageSize);
    table.tBodies[0].replaceChildren(...shown.map(item => item.row()));
    const total = `${found.length.toLocaleString('en')} ${section.dataset.list}${found.length === 1 ? '' : 's'}`;
    pager.querySelector('output').value = !found.length ? 'Nothing matches.' : pages > 1 ? `${first + 1}–${first + shown.length} of ${total}` : total;
    for (const button of pager.querySelectorAll('button')) {
      const to = page + +button.dataset.turn;
      Object.assign(button, { hidden: pages === 1, disabled: to < 1 || to > pages, onclick: () => { set('page', to); section.scrollIntoView(); } });
    }
    for (const facet of facets) facet.classList.toggle('set', !!state.get(facet.name));
    clear.hidden = !wanted.length && !terms.length;
    clear.textContent = state.get('module') ? `Clear (module ${state.get('module')})` : 'Clear';
  }

  function set(name, value) {
    state.delete('page');
    if (value) state.set(name, value); else state.delete(name);
    show();
    history.replaceState(null, '', state.size ? '?' + state : location.pathname);
  }

  const clear = element('button', { type: 'button' });
  clear.onclick = () => {
    for (const control of controls) { control.value = ''; state.delete(control.name); }
    set('q', '');
    form.elements.q.focus();
  };
  form.append(clear);
  for (const control of controls) control.value = state.get(control.name) ?? '';
  form.oninput = event => set(event.target.name, event.target.value);
  form.onsubmit = event => { event.preventDefault(); table.querySelector('tbody a')?.focus(); };
  for (const head of heads) {
    const key = head.dataset.sort;
    head.replaceChildren(element('button', { type: 'button', onclick: () => set('sort', state.get('sort') === '-' + key ? key : '-' + key) }, head.textContent));
  }
  show();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches('input, select')) return;
  const search = document.querySelector('input[type=search]'), step = { j: 1, k: -1 }[event.key];
  if (event.key === '/' && search) {
    event.preventDefault();
    search.select();
  } else if (step) {
    const links = [...document.querySelectorAll('.lead a, .needs a')];
    links[Math.max(0, links.indexOf(document.activeElement) + step)]?.focus();
  }
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  button.textContent = await navigator.clipboard?.writeText(code.textContent).then(() => 'Copied', () => null) ?? 'Selected';
  setTimeout(() => { button.textContent = 'Copy'; }, 1500);
}

function unfold() {
  const details = document.getElementById(location.hash.slice(1))?.closest('details');
  if (details) details.open = true;
}

addEventListener('DOMContentLoaded', () => {
  document.getElementById('theme').onclick = switchTheme;
  document.querySelector('.rail [aria-current]')?.parentElement.scrollTo({ left: document.querySelector('.rail [aria-current]').offsetLeft - 120 });
  document.querySelectorAll('[data-list]').forEach(list);
  for (const button of document.querySelectorAll('.copy')) button.onclick = () => copy(button);
  addEventListener('keydown', onKey);
  addEventListener('hashchange', unfold);
  unfold();
});
