package builtins

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func (h host) podTop(call *runtime.Call) (starlark.Value, error) {
	selection, c, err := h.selection(call)
	if err != nil {
		return nil, err
	}
	return fetch(c, "the metrics of pods", func(ctx context.Context) ([]core.Usage, error) {
		return c.client.Top(ctx, selection)
	}, listOf(usageValue))
}

func usageValue(u core.Usage) starlark.Value {
	const nanocores, mebibyte = 1e9, 1 << 20
	var cpu float64
	var memory int64
	for _, c := range u.Containers {
		cpu, memory = math.Round((cpu+c.CPU)*nanocores)/nanocores, memory+c.Memory
	}
	containers := listOf(containerUsageValue)(u.Containers)
	return &data.Record{
		TypeName: "usage",
		Fields: []data.Field{
			{Name: "name", Value: starlark.String(u.Pod)},
			{Name: "namespace", Value: starlark.String(u.Namespace)},
			{Name: "cpu", Value: starlark.Float(cpu)},
			{Name: "memory", Value: starlark.MakeInt64(memory)},
			{Name: "time", Value: startime.Time(u.Time), Quiet: true},
			{Name: "containers", Type: "list[container_usage]", Value: frozen(containers), Quiet: true},
		},
		Columns: func() []data.Field {
			millicores := resource.NewScaledQuantity(int64(math.Round(cpu*nanocores)), resource.Nano).MilliValue()
			return []data.Field{
				{Name: "namespace", Value: starlark.String(u.Namespace)},
				{Name: "name", Value: starlark.String(u.Pod)},
				{Name: "cpu", Value: starlark.String(fmt.Sprint(millicores, "m"))},
				{Name: "memory", Value: starlark.String(fmt.Sprint(memory/mebibyte, "Mi"))},
			}
		},
	}
}

func containerUsageValue(c core.ContainerUsage) starlark.Value {
	return &data.Record{TypeName: "container_usage", Fields: []data.Field{
		{Name: "name", Value: starlark.String(c.Name)},
		{Name: "cpu", Value: starlark.Float(c.CPU)},
		{Name: "memory", Value: starlark.MakeInt64(c.Memory)},
	}}
}

func k8sQuantity(call *runtime.Call) (starlark.Value, error) {
	var value starlark.Value
	if err := call.Unpack("text", &value); err != nil {
		return nil, err
	}
	switch value := value.(type) {
	case starlark.Int, starlark.Float:
		return value, nil
	case starlark.String:
		return quantityValue(string(value))
	}
	return nil, fmt.Errorf("text: got %s, want string or number", value.Type())
}

// modestQuantity keeps out an exponent, or a number of digits, for which the library would compute for minutes.
var modestQuantity = regexp.MustCompile(`^[-+]?\.?\d[\d.]{0,99}([a-zA-Z]{0,2}|[eE][-+]?\d{1,2})$`)

func quantityValue(text string) (starlark.Value, error) {
	refusal := fault.New(fault.Invalid, "%.40q is not a quantity", text).WithHint(`write it as "250m", "1.5" or "2Gi"`)
	text = strings.TrimSpace(text)
	if !modestQuantity.MatchString(text) {
		return nil, refusal
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return nil, refusal
	}
	exact, _ := new(big.Rat).SetString(quantity.AsDec().String()) // which is a plain decimal
	if exact.IsInt() {
		return starlark.MakeBigInt(exact.Num()), nil
	}
	nearest, _ := exact.Float64()
	return starlark.Float(nearest), nil
}
