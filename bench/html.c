#include "formats.h"

#include "runtime/text.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
    "<meta name=viewport content='width=device-width'>\n<title>mycel benchmark</title>\n<style>\n"
    ":root{color-scheme:light dark;--first:#2a78d6;--last:#e06c1f;--rule:#8885}\n"
    "body{font:14px/1.4 system-ui,sans-serif;max-width:75em;margin:2em auto;padding:0 1em}\n"
    "div{overflow-x:auto}table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-"
    "nums}\n"
    "th,td{padding:2px 8px;text-align:right;white-space:nowrap;border-bottom:1px solid "
    "var(--rule)}\n"
    "th{white-space:normal;vertical-align:bottom}.text{text-align:left}.bars{width:22%;min-width:"
    "8em}\n"
    "i{display:block;height:6px;margin:1px 0;background:#999}\n"
    ".first{background:var(--first);fill:var(--first)}.last{background:var(--last);fill:var(--last)"
    "}\n"
    "svg{display:block;width:100%;max-width:56em;font-size:12px}\n"
    "text{fill:currentColor}line{stroke:var(--rule)}\n"
    "polyline{fill:none;stroke:currentColor;stroke-width:2}circle{stroke:Canvas}\n"
    "</style>\n<h1>mycel benchmark</h1>\n";

PRINTF_LIKE(2) static void markup(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(stream, format, arguments);
    va_end(arguments);
}

/* Only `text` is escaped. */
static void enclose(FILE *stream, const char *before, const char *text, const char *after)
{
    (void)fputs(before, stream);
    for (; *text; text++)
        markup(stream, strchr("<>&'\"", *text) ? "&#%d;" : "%c", *text);
    (void)fputs(after, stream);
}

static const char *layout_class(const json_t *result)
{
    return strncmp(text_at(result, "data_format"), "NC", 2) == 0 ? "first" : "last";
}

/* Both axes are in powers of ten. */
typedef struct plot {
    double left, right, bottom, top;
} plot;

static double x_of(const plot *plot, double power)
{
    return 60 + 720 * (power - plot->left) / (plot->right - plot->left);
}

static double y_of(const plot *plot, double power)
{
    return 370 - 340 * (power - plot->bottom) / (plot->top - plot->bottom);
}

static double power_of(double value)
{
    return log10(fmin(fmax(value, 1e-3), 1e9));
}

/* False for a memory-bound operator, whose arithmetic is not counted. */
static bool place_of(const json_t *result, double *x, double *y)
{
    const double gflops = number_at(result, "effective_gflops");
    *x = power_of(gflops / number_at(result, "gbps"));
    *y = power_of(gflops);
    return gflops > 0;
}

static void write_axes(FILE *stream, const plot *plot)
{
    for (int power = (int)plot->left; power <= (int)plot->right; power++)
        markup(stream,
               "<line x1=%.0f x2=%.0f y1=30 y2=370 /><text x=%.0f y=387 "
               "text-anchor=middle>%g</text>\n",
               x_of(plot, power), x_of(plot, power), x_of(plot, power), pow(10, power));
    for (int power = (int)plot->bottom; power <= (int)plot->top; power++)
        markup(stream,
               "<line x1=60 x2=780 y1=%.0f y2=%.0f /><text x=54 y=%.0f text-anchor=end>%g</text>\n",
               y_of(plot, power), y_of(plot, power), y_of(plot, power) + 4, pow(10, power));
    markup(stream,
           "<text x=420 y=408 text-anchor=middle>Operations for each byte that must move</text>"
           "<text x=0 y=14>Effective GFLOP/s</text>\n"
           "<circle class=first cx=570 cy=10 r=5 /><text x=580 y=14>channels first</text>"
           "<circle class=last cx=685 cy=10 r=5 /><text x=695 y=14>channels last</text>\n");
}

static void write_roofline(FILE *stream, const json_t *run)
{
    const double peak = power_of(number_at(run, "peak_gflops"));
    const double copy = power_of(number_at(run, "copy_gbps"));
    plot plot = {floor(peak - copy - 0.3), ceil(peak - copy + 1), peak, ceil(peak + 0.01)};
    double x = 0;
    double y = 0;
    int points = 0;
    FOR_EACH_ITEM (result, results_of(run))
        if (place_of(result, &x, &y)) {
            plot = (struct plot){fmin(plot.left, floor(x)), fmax(plot.right, ceil(x)),
                                 fmin(plot.bottom, y), fmax(plot.top, ceil(y))};
            points++;
        }
    if (points == 0)
        return;
    plot.bottom = floor(fmin(plot.bottom, plot.left + copy));

    markup(stream, "<svg viewBox='0 0 800 415' role=img aria-label=Roofline>\n");
    write_axes(stream, &plot);
    markup(stream, "<polyline points='60,%.0f %.0f,%.0f 780,%.0f' />\n",
           y_of(&plot, plot.left + copy), x_of(&plot, peak - copy), y_of(&plot, peak),
           y_of(&plot, peak));
    FOR_EACH_ITEM (result, results_of(run))
        if (place_of(result, &x, &y)) {
            markup(stream, "<circle class=%s cx=%.1f cy=%.1f r=5>", layout_class(result),
                   x_of(&plot, x), y_of(&plot, y));
            enclose(stream, "<title>", text_at(result, "name"), "</title></circle>\n");
        }
    markup(stream,
           "</svg>\n<p>The line is what the device can do. Effective GFLOP/s count the direct "
           "algorithm's operations, so Winograd can pass it.\n");
}

static void write_number(FILE *stream, double value, int decimals, const char *unit)
{
    if (value > 0)
        markup(stream, "<td>%.*f%s", decimals, value, unit);
    else
        markup(stream, "<td>");
}

static void start_row(FILE *stream, const json_t *result)
{
    enclose(stream, "<tr><td class=text title='", text_at(result, "problem"), "'>");
    enclose(stream, "", text_at(result, "name"), "");
    enclose(stream, "<td class=text>", text_at(result, "data_format"), "");
}

static void write_bar(FILE *stream, const char *class, double share)
{
    markup(stream, "<i class='%s' style='width:%.1f%%'></i>", class, 100 * share);
}

static void write_run(FILE *stream, const json_t *run)
{
    enclose(stream, "<h2>", device_text(run, "name"), "</h2>\n");
    enclose(stream, "<p>", device_text(run, "platform"), ", driver ");
    enclose(stream, "", device_text(run, "driver"), ". ");
    markup(stream, "Its ceilings: %.0f GFLOP/s, and %.1f GB/s copied.",
           number_at(run, "peak_gflops"), number_at(run, "copy_gbps"));
    if (*text_at(run, "peer"))
        enclose(stream, " The grey bars are the peer, ", text_at(run, "peer"),
                ", on the host's cores.");
    write_roofline(stream, run);

    double longest = 0;
    FOR_EACH_ITEM (result, results_of(run))
        longest = fmax(longest, fmax(number_at(result, "median_ms"), number_at(result, "peer_ms")));
    markup(stream,
           "<div><table>\n<tr><th class=text>Row<th class=text>Layout<th class=text>Algorithm"
           "<th>ms<th class='bars text'>Time<th>Peer ms<th>Speedup<th>Of FMA ceiling"
           "<th>Of copy ceiling<th>Spread<th>Scratch MB<th>Compile s\n");
    FOR_EACH_ITEM (result, results_of(run)) {
        start_row(stream, result);
        enclose(stream, "<td class=text>", text_at(result, "algorithm"), "");
        write_number(stream, number_at(result, "median_ms"), 3, "<td>");
        write_bar(stream, layout_class(result), number_at(result, "median_ms") / longest);
        write_bar(stream, "", number_at(result, "peer_ms") / longest);
        write_number(stream, number_at(result, "peer_ms"), 3, "");
        write_number(stream, number_at(result, "speedup"), 2, "x");
        write_number(stream, 100 * number_at(result, "share_of_peak"), 0, "%");
        write_number(stream, 100 * number_at(result, "share_of_copy"), 0, "%");
        write_number(stream, 100 * number_at(result, "spread"), 0, "%");
        write_number(stream, number_at(result, "scratch_bytes") / 1e6, 1, "");
        write_number(stream, number_at(result, "compile_ms") / 1e3, 1, "\n");
    }
    markup(stream, "</table></div>\n");
}

static void write_comparison(FILE *stream, const json_t *runs)
{
    markup(
        stream,
        "<h2>Side by side, in ms</h2>\n<div><table>\n<tr><th class=text>Row<th class=text>Layout");
    FOR_EACH_ITEM (run, runs) {
        enclose(stream, "<th>", text_at(run, "label"), "<br>");
        enclose(stream, "", device_text(run, "name"), "");
    }
    FOR_EACH_ITEM (run, runs)
        FOR_EACH_ITEM (result, results_of(run)) {
            if (!is_first_of_kind(runs, run_index, result))
                continue;
            start_row(stream, result);
            FOR_EACH_ITEM (other, runs)
                write_number(stream, number_at(find_result(other, result), "median_ms"), 3, "\n");
        }
    markup(stream, "</table></div>\n");
}

void write_html(FILE *stream, const json_t *runs)
{
    (void)fputs(head, stream);
    if (json_array_size(runs) > 1)
        write_comparison(stream, runs);
    FOR_EACH_ITEM (run, runs)
        write_run(stream, run);
}
