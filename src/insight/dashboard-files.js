// Imported as text, which Bun and wrangler's bundler both do with no build step. This file is JavaScript because
// TypeScript would take the scripts for modules.
import uplotScript from 'uplot/dist/uPlot.iife.min.js' with { type: 'text' };
import uplotStyle from 'uplot/dist/uPlot.min.css' with { type: 'text' };
import admin from './dashboard/admin.js' with { type: 'text' };
import advice from './dashboard/advice.js' with { type: 'text' };
import chart from './dashboard/chart.js' with { type: 'text' };
import dom from './dashboard/dom.js' with { type: 'text' };
import icon from './dashboard/icon.svg' with { type: 'text' };
import page from './dashboard/index.html' with { type: 'text' };
import main from './dashboard/main.js' with { type: 'text' };
import panels from './dashboard/panels.js' with { type: 'text' };
import purge from './dashboard/purge.js' with { type: 'text' };
import reasons from './dashboard/reasons.js' with { type: 'text' };
import style from './dashboard/style.css' with { type: 'text' };
import wording from './dashboard/wording.js' with { type: 'text' };

export const FILES = new Map(
  Object.entries({
    'index.html': page,
    'icon.svg': icon,
    'style.css': style,
    'uplot.css': uplotStyle,
    'uplot.js': uplotScript,
    'admin.js': admin,
    'advice.js': advice,
    'chart.js': chart,
    'dom.js': dom,
    'main.js': main,
    'panels.js': panels,
    'purge.js': purge,
    'reasons.js': reasons,
    'wording.js': wording,
  }),
);
